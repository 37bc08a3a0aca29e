"""The site that `make docs` built, and the tutorial as it ran there."""

import dataclasses
import importlib
import json
import re
import typing

import pytest

from support import ROOT

SITE = ROOT / "build" / "docs"
PUBLIC = [
    (module, name)
    for module in ("fw_env", "fw_env.pgx", "fw_agents", "fw_agents.sb3", "fw_agents.text")
    for name in importlib.import_module(module).__all__
    if (module, name) != ("fw_agents", "text")  # A module, whose own names are listed.
]


@pytest.fixture(scope="module")
def documented():
    pages = "".join(page.read_text() for page in SITE.glob("reference/*.html"))
    return set(re.findall(r'class="sig sig-object py" id="([\w.]+)"', pages))


@pytest.fixture(scope="module")
def outputs():
    notebook = json.loads((ROOT / "build" / "jupyter_execute" / "tutorial.ipynb").read_text())
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


@pytest.fixture(scope="module")
def printed(outputs):
    return "".join(line for output in outputs for line in output.get("text", []))


def records_in(annotation):
    if dataclasses.is_dataclass(annotation):
        yield annotation
        parts = [field.type for field in dataclasses.fields(annotation)]
    else:
        parts = typing.get_args(annotation)
    for part in parts:
        yield from records_in(part)


def test_every_public_name_is_in_the_reference(documented):
    assert {f"{module}.{name}" for module, name in PUBLIC} <= documented


def test_so_is_every_record_that_a_function_returns(documented):
    found = [getattr(importlib.import_module(module), name) for module, name in PUBLIC]
    returned = [getattr(each, "__annotations__", {}).get("return") for each in found]
    records = {record.__name__ for each in returned for record in records_in(each)}
    assert {"Evaluation", "Estimate"} <= records
    assert records - {"PgxState"} <= {name.rpartition(".")[2] for name in documented}


def test_no_page_loads_anything_from_elsewhere():
    pages = list(SITE.rglob("*.html"))
    assert pages
    for page in pages:
        assert not re.findall(r'<(?:script|link|img)[^>]*="(?:https?:)?//', page.read_text()), page


def test_the_tutorial_draws_boards_grades_and_a_game_and_gives_no_warning(outputs):
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert {"image/svg+xml", "text/html", "image/gif"} <= kinds
    assert [output for output in outputs if output.get("name") == "stderr"] == []


def test_the_tutorial_finds_what_its_text_says(printed):
    assert "swallowed: 1" in printed
    assert "at the start: 1" in printed
    assert "third move: {0: 0, 2: 1}" in printed
    assert float(re.search(r"against random: (\S+)", printed)[1]) < 1.5
    assert int(re.search(r"on the suite: (\d+)%", printed)[1]) > 15
    assert re.search(r"worst case: (exactly|at least) [23]", printed)
    first, longer, searching = (
        [int(figure) for figure in re.findall(r"\d+", re.search(f"{name} +blunders.*", printed)[0])]
        for name in ("first", "longer", "searching")
    )
    assert sum(first[:2]) > sum(longer[:2]) > sum(searching[:2])
    assert searching[2] < first[2]
