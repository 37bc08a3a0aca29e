"""The manual as a site: `make docs`. Nothing here may use the network."""

import os
import re
import tomllib
from pathlib import Path
from typing import Generic, NewType, TypeVar

import numpy.typing

from fw_agents.config.methods import named_methods
from fw_agents.config.reference import common_groups, method_group
from fw_agents.config.settings import Config

_ROOT = Path(__file__).parent.parent
# The reference imports JAX, which is not to look for accelerators.
os.environ["JAX_PLATFORMS"] = "cpu"

project = "Freak Wave"
release = tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]["version"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

# The site shows the tutorial's notebook, with what its cells print.
exclude_patterns = ["tutorial.md", "runs", ".ipynb_checkpoints"]
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 600
nb_merge_streams = True

myst_heading_anchors = 4
smartquotes_action = "D"  # Dashes alone: quotes in docstrings are Python's.

default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
add_module_names = False
maximum_signature_line_length = 80
napoleon_use_ivar = True
python_use_unqualified_type_names = True

html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = False
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


class NDArray(Generic[TypeVar("Scalar")]):
    pass


# Autodoc would spell out NumPy's aliases, over three lines each, so it gets stand-ins.
NDArray.__module__ = "numpy.typing"
numpy.typing.NDArray, numpy.typing.ArrayLike = NDArray, NewType("ArrayLike", object)
numpy.typing.ArrayLike.__module__ = "numpy.typing"


def _link_to_included_pages(app, name, source):
    """In the site, the pages at the top of the repository are docs/changelog.md and so on."""
    source[0] = re.sub(
        r"\.\./(CHANGELOG|CONTRIBUTING)\.md", lambda m: f"{m[1].lower()}.md", source[0]
    )


def _list_settings(app, name, source):
    if name != "reference/settings":
        return
    methods = [method_group(method, Config()) for method in sorted(named_methods())]
    for section, introduction, rows in *common_groups(Config()), *methods:
        title = f"`{section}`" if section else "Every run"
        parts = [f"{title}\n{'-' * 40}", introduction]
        for key, default, text in rows:
            shown = "" if default in (None, {}, []) else f" (`{default}`)"
            parts.append(f"`{key}`{shown}\n   {text}")
        source[0] += "\n\n".join(["", *parts]).replace("`", "``") + "\n"


def setup(app):
    app.connect("source-read", _list_settings)
    app.connect("source-read", _link_to_included_pages)
