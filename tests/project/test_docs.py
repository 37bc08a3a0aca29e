import re
import shlex

import pytest
import typer.main

from fw_agents.cli import app
from fw_agents.config.settings import Config
from fw_agents.sweeps.plan import read_sweep
from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# Their samples need other libraries, and tests/integrations runs them.
ELSEWHERE = ("integrations.md", "jax.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in ELSEWHERE],
    ids=lambda page: page.name,
)
def test_python_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 1


def test_the_sweep_sample_is_a_sweep(tmp_path):
    (sample,) = blocks(ROOT / "docs" / "training.md", "yaml")
    (tmp_path / "sweep.yaml").write_text(sample.replace("../", f"{ROOT}/configs/"))
    assert len(read_sweep(tmp_path / "sweep.yaml")) == 12


def test_commands_in_the_docs_exist_with_their_flags():
    commands = typer.main.get_command(app).commands
    text = "\n".join(page.read_text() for page in PAGES)
    used = re.findall(r"(?:^|`|bin/)freakwave ([a-z]+)([^`#\n]*)", text, re.MULTILINE)
    assert {name for name, _ in used} == set(commands)
    for name, rest in used:
        flags = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        words = shlex.split(rest.rstrip("\\"))
        assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, name


def test_every_config_key_is_documented():
    text = (ROOT / "docs" / "training.md").read_text()
    for name, value in Config().model_dump().items():
        keys = [f"{name}.{key}" for key in value] if isinstance(value, dict) else [name]
        assert name == "rules" or f"`{name}" in text
        assert name == "rules" or all(f"`{key}`" in text for key in keys), keys


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
