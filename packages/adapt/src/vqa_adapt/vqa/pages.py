"""HTML pages, from the templates beside this file. Users' text is escaped."""

from pathlib import Path

import jinja2

from vqadata import atomic_write

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("vqa_adapt.vqa"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: Path, template: str, **values: object) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")
