"""How `compare` names the settings in sweeps' folders."""

import json
import shutil

import pytest
import yaml

import fw_agents
from fw_agents.storage.sweep_folder import runs_by_setting
from support import DATA

pytestmark = pytest.mark.usefixtures("no_workers")
RUN = DATA / "release-1.1.0" / "sweep" / "trials" / "f5eb43c46106-seed0"
QUICK = "--games", 2, "--width", 1, "--max-positions", 9, "--json"


def make_sweep(folder, *changes):
    """A trial for each change to a stored config. Returns their paths."""
    trials = [shutil.copytree(RUN, folder / "trials" / str(n)) for n in range(len(changes))]
    for trial, change in zip(trials, changes, strict=True):
        config = trial / "config.yaml"
        stored = yaml.safe_load(config.read_text())
        # Release 1.1 stored the other methods' defaults too, and only torch can tell those.
        for method in "value_iteration", "imitation":
            del stored[method]
        config.write_text(yaml.safe_dump(stored | change))
    return [str(trial) for trial in trials]


def test_the_settings_of_two_sweeps_are_never_pooled(tmp_path, freakwave):
    folders, expected = [tmp_path / "a", tmp_path / "b"], {}
    for folder in folders:
        short, long = make_sweep(folder, {"steps": 1}, {"steps": 2})
        expected |= {f"{folder} steps=1": [short], f"{folder} steps=2": [long]}
    assert json.loads(freakwave("compare", *folders, *QUICK)[1])["methods"] == expected


def test_nor_is_a_setting_pooled_with_a_method_of_its_name(tmp_path, freakwave):
    runs = make_sweep(tmp_path, {})
    methods = json.loads(freakwave("compare", tmp_path, "base=random", *QUICK)[1])["methods"]
    assert methods == {f"{tmp_path} base": runs, "base": ["random"]}


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        (
            [{"starts": {"kind": "random"}}, {"starts": {"kind": "initial", "positions": "mine"}}],
            ["starts.positions=None", "starts.positions=mine"],
        ),
        ([{}, {"steps": 10**9, "cpu_seconds": 5}], ["cpu_seconds=5.0", "cpu_seconds=None"]),
    ],
)
def test_a_setting_is_not_named_by_a_default_that_follows_from_its_key(stored, names, tmp_path):
    make_sweep(tmp_path, *stored)
    assert list(runs_by_setting(tmp_path)) == names


@pytest.mark.parametrize(("key", "column"), [("network.width",) * 2, ("steps", "config.steps")])
def test_each_key_that_a_sweep_varies_is_a_column_and_an_axis(key, column, tmp_path):
    grid = [(width, steps) for width in (4, 8) for steps in (1, 2)]
    make_sweep(tmp_path, *({"network": {"width": width}, "steps": steps} for width, steps in grid))
    methods = runs_by_setting(tmp_path) | {"baseline": "random"}
    result = fw_agents.compare(methods, side="waves", curves=key, games=2, width=1, max_positions=9)
    assert (result.curves_against, set(result.keys)) == (column, {"network.width", "config.steps"})
    found = [(row["network.width"], row["config.steps"]) for row in result.rows]
    assert (sorted(found[:-1]), found[-1]) == (grid, (None, None))
    with pytest.raises(ValueError, match=r"did you mean 'network\.width'"):
        fw_agents.compare(tmp_path, curves="network.with")
