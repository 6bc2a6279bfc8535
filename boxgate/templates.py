"""The templates that lie beside the code which fills them."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from boxgate import words


def _markdown(text: object) -> str:
    """Text that stays text in a cell of a Markdown table."""
    return re.sub(r"([\\`*_<>\[\]|&~!$])", r"\\\1", " ".join(str(text).splitlines()))


_ENVIRONMENT = Environment(
    loader=PackageLoader("boxgate", "."),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters |= {
    "rate": words.rate,
    "duration": words.duration,
    "cycles": words.cycles,
    "number": words.number,
    "count": "{:,}".format,
    "markdown": _markdown,
}


def fill(template: str, /, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.jinja").render(values)
