"""Filling the templates, which escape all that they are given."""

import jinja2

from fw_agents.records import Shown
from fw_agents.reports.tables import tables_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fw_agents.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values).lstrip()


def notebook_tables(result: Shown) -> str:
    return render("notebook.html", tables=tables_of(result, details=False))
