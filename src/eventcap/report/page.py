"""Assemble a template, its style, its scripts and its data into one offline file."""

import base64
import hashlib
import re
from collections.abc import Mapping
from importlib.resources import files

import jinja2

from eventcap.core.outputs import OutputKind

_OWN_START = re.compile(rb'<!doctype html>\n.{,2000}? \xc2\xb7 eventcap</title>\n<link rel="icon"', re.DOTALL)
PAGE = OutputKind(lambda content: bool(_OWN_START.match(content)))


def render_page(name: str, data: Mapping[str, object], **fields: object) -> str:
    """Fill `assets/NAME.html` with `fields`. Its script, `assets/NAME.js`, finds `data` as `DATA`."""
    style = _assets("page.css", "view.css")
    script = _assets("dom.js", "player.js", "timeline.js", "steps.js", f"{name}.js")
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)}; "
        "img-src data:; media-src blob: file: 'self'; base-uri 'none'; form-action 'none'"
    )
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_assets), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = templates.get_template(f"{name}.html")
    return template.render(policy=policy, style=style, script=script, data=data, **fields)


def _assets(*names: str) -> str:
    return "\n".join(files("eventcap.report").joinpath("assets", name).read_text("utf-8") for name in names)


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
