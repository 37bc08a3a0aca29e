import json
import re
import shlex
import tomllib

import pytest
import typer.main

from fw_agents.cli import app
from fw_agents.config.loading import flattened, load_config
from fw_agents.config.methods import named_methods
from fw_agents.sweeps.plan import read_sweep
from support import ROOT, blocks

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# tests/integrations runs the samples of the first two, `make docs` the tutorial's, and
# test_readme.py the README's.
ELSEWHERE = ("integrations.md", "jax.md", "tutorial.md", "README.md")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in ELSEWHERE],
    ids=lambda page: page.name,
)
@pytest.mark.slow
def test_python_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 1


def test_the_manual_stays_short():
    """Words are counted as `cat docs/*.md | wc -w` counts them."""
    texts = [page.read_text() for page in ROOT.glob("docs/*.md")]
    pages = [text for text in texts if not text.startswith("```{include}")]
    assert len(pages) <= 28
    assert sum(len(text.split()) for text in texts) <= 19_200


def test_the_sweep_sample_is_a_sweep(tmp_path):
    (sample,) = blocks(ROOT / "docs" / "training.md", "yaml")
    (tmp_path / "sweep.yaml").write_text(sample.replace("../", f"{ROOT}/configs/"))
    assert len(read_sweep(tmp_path / "sweep.yaml")) == 12


def test_the_notebook_is_the_tutorial():
    """If this fails, run `make notebook`."""
    cells = json.loads((ROOT / "docs" / "tutorial.ipynb").read_text())["cells"]
    forms = {"markdown": "{}", "code": "```python\n{}\n```"}
    text = "\n\n".join(forms[cell["cell_type"]].format("".join(cell["source"])) for cell in cells)
    assert text + "\n" == (ROOT / "docs" / "tutorial.md").read_text()


def commands_in_the_docs():
    """Each command's name, and the words after it."""
    text = "\n".join(page.read_text() for page in PAGES).replace(
        "python train.py", "freakwave train"
    )
    used = re.findall(r"(?:^ *|^\$ |`|bin/)freakwave ([a-z][a-z-]*)([^`#\n]*)", text, re.MULTILINE)
    return [(name, shlex.split(rest.rstrip("\\"))) for name, rest in used]


def test_commands_in_the_docs_exist_with_their_flags():
    commands, used = typer.main.get_command(app).commands, commands_in_the_docs()
    assert {name for name, _ in used} == set(commands)
    for name, words in used:
        flags = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, name


def every_setting():
    return load_config({name: {} for name in named_methods()}).model_dump()


def test_settings_in_the_docs_commands_exist():
    settings = every_setting()
    words = [word for name, words in commands_in_the_docs() if name == "train" for word in words]
    keys = [word.partition("=")[0].partition(".") for word in words if "=" in word]
    assert keys
    for name, _, part in keys:
        assert name in settings
        assert not part or name == "options" or part.partition(".")[0] in settings[name]


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert re.search(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == version


@pytest.mark.parametrize("method", named_methods())
def test_the_command_explains_every_key_with_its_methods_default(method, freakwave, tmp_path):
    status, text, _ = freakwave("train", "--settings", f"method={method}", f"output={tmp_path}/r")
    explained = dict(re.findall(r"^  ([\w.]+)=(.*)\n {6}\S", text, re.MULTILINE))
    config = load_config({"method": method})
    assert explained.keys() == flattened(config).keys() | {"options", "network.options"}
    assert (status, explained["steps"]) == (0, str(config.steps))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
