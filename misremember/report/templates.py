"""Fills a page's template. Every value is escaped, unless the template marks it as safe."""

import base64
from pathlib import Path

import jinja2

from misremember.report.answers import as_json


def rendered(template: str, **values: object) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["as_json"] = as_json
    return templates.get_template(template).render(values).encode(errors="replace")
