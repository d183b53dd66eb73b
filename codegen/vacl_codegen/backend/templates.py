"""The shared Jinja environment, and the filters that escape user-supplied text."""

import json
import re
import struct
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

lazy import jinja2


def escape_c_comment(text: str) -> str:
    """A quoted ASCII string that can neither end a comment nor form a trigraph."""
    return json.dumps(text).replace("*", r"\u002a").replace("??", r"?\u003f")


def _format_c_list(values: Iterable[object]) -> str:
    """Indented lines of at most 120 columns. textwrap takes 30 times as long on a large table."""
    return "\n".join(f"    {line}" for line in re.findall(r"(\S.{0,115}|\S+)(?: |$)", ", ".join(map(str, values))))


@cache
def _get_environment() -> jinja2.Environment:

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vacl_templates", ""),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        c_comment=escape_c_comment,
        c_list=_format_c_list,
        c_braces=lambda values: f"{{{', '.join(map(str, values))}}}",
        c_hex=lambda value: f"0x{value:08X}u",
        c_integer=lambda value: f"({value})" if value < 0 else str(value),
        float_bits=lambda value: int.from_bytes(struct.pack(">f", value)),
        thousands=lambda value: f"{round(value):,}",
        percent=lambda fraction: f"{100 * fraction:.3g}%",
    )
    return environment


def render_template(template: str, values: Mapping[str, Any]) -> str:
    return _get_environment().get_template(template).render(values)
