"""Refusing an option that is given twice, where the parser alone would keep the last value."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand


class CommandWithoutRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                ctx.fail(f"{option.opts[-1]} is given {count} times, and can be given only once.")
        return super().parse_args(ctx, args)
