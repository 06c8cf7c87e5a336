"""Options and habits that several commands share."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from eventcap.core.progress import log


class Precision(StrEnum):
    auto = "auto"
    fp32 = "fp32"
    bf16 = "bf16"


CacheOption = Annotated[Path, typer.Option("--cache", metavar="DIR", help="The feature cache.")]
RunOption = Annotated[Path, typer.Option("--run", metavar="DIR", help="The run directory.")]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda, cuda:N or mps.")]
PrecisionOption = Annotated[Precision, typer.Option("--precision", help="auto is bf16 where the hardware has it.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
SkipMissingOption = Annotated[bool, typer.Option("--skip-missing", help="Go on without videos that have no features.")]
WeightsOption = Annotated[
    list[str] | None, typer.Option("--weights", metavar="NAME=PATH", help="A backbone's weights, from a file.")
]
FrameRateOption = Annotated[
    float | None, typer.Option("--frame-rate", metavar="R", help="Frames a second in folders of numbered frames.")
]
DecodingOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a decoding setting, such as threshold.")
]
PluginOption = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="FILE.py", help="The file that defines a run's own parts.")
]
ShardOption = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Do part I of N, counting from 0.")]


def parse_pairs(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Read repeated NAME=VALUE options."""
    parsed = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise typer.BadParameter(f"'{pair}' is not of the form NAME=VALUE.", param_hint=option)
        if name.strip() in parsed:
            raise typer.BadParameter(f"'{name.strip()}' is given twice, and can be given only once.", param_hint=option)
        parsed[name.strip()] = value.strip()
    return parsed


def parse_weights(pairs: list[str] | None) -> dict[str, Path]:
    return {name: Path(path).expanduser() for name, path in parse_pairs(pairs, "--weights").items()}


def parse_shard(shard: str | None) -> tuple[int, int]:
    """Read I/N as (index, count); no option is the one shard of one."""
    index, _, count = (shard or "0/1").partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise typer.BadParameter(f"'{shard}' is not I/N with I from 0 to N − 1.", param_hint="--shard")
    return int(index), int(count)


def suggest(*arguments: object) -> None:
    """Name the next command, quoted so that it can be pasted into a shell."""
    log.info("Next: eventcap %s", shlex.join(map(str, arguments)))
