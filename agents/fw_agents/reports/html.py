"""Filling the templates, which escape all that they are given."""

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fw_agents.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values).lstrip()
