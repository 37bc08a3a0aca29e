import csv
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import psutil
import pytest
import yaml

import fw_agents
from fw_agents.methods.ppo.learner import PpoLearner
from fw_agents.storage.sweep_folder import runs_by_setting
from fw_agents.sweeps import cluster as sweep
from fw_agents.sweeps.plan import read_sweep, stored_trials
from fw_env import Rules
from networks import random_layers
from support import DATA, ROOT
from tiny import TINY


def write_sweep(folder, **fields):
    path = folder / "sweep.yaml"
    path.write_text(yaml.safe_dump({"base": {**TINY, "side": "waves"}, **fields}))
    return path


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def finished(folder):
    return {
        path.parent.name: path.stat().st_mtime_ns
        for path in folder.glob("trials/[!.]*/result.json")
    }


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback, each in a folder of its own."""
    processes = {}

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        processes[name] = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *loopback],
            cwd=tmp_path / name,
            env={**os.environ, "TMPDIR": str(tmp_path / name)},
            stderr=subprocess.DEVNULL,
        )

    try:
        description = tmp_path / "scheduler.json"
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", description)
        wait_for(lambda: description.exists() and description.read_text().endswith("}"))
        address = json.loads(description.read_text())["address"]
        for name in ("first", "second"):
            start(name, "worker", address, "--name", name, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        yield address, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_sweep_survives_a_dead_worker_and_a_rerun_skips_what_is_done(
    cluster, tmp_path, freakwave
):
    address, processes = cluster
    path, output = (
        write_sweep(tmp_path, grid={"ppo.entropy": [0, 0.1]}, seeds=[0, 1, 2]),
        tmp_path / "out",
    )

    def kill_a_busy_worker():
        kept = wait_for(lambda: finished(output))
        busy = wait_for(lambda: list(tmp_path.glob("*/dask*/worker*/tmp*/config.yaml")))
        processes[busy[0].relative_to(tmp_path).parts[0]].kill()
        return kept

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_a_busy_worker)
        assert freakwave("sweep", path, "--output", output, "--scheduler", address)[0] == 0
    done = finished(output)
    assert len(done) == 6
    assert killing.result().items() < done.items()
    with (output / "summary.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["figure"] == "blunder_rate"]
    assert [(row["setting"], row["seeds"]) for row in rows] == [
        ("ppo.entropy=0", "3"),
        ("ppo.entropy=0.1", "3"),
    ]
    assert all(float(row["low"]) <= float(row["mean"]) < float(row["high"]) for row in rows)
    assert (output / "summary.png").stat().st_size > 5000

    write_sweep(tmp_path, grid={"ppo.entropy": [0, 0.1]}, seeds=[0, 1, 2, 3])
    assert freakwave("sweep", path, "--output", output, "--scheduler", address)[0] == 0
    assert len(finished(output)) == 8
    assert done.items() < finished(output).items()


@pytest.mark.slow
def test_the_local_cluster_listens_on_loopback_alone(tmp_path, freakwave, monkeypatch):
    hosts, keep = set(), sweep._keep

    def look_around(*arguments):
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            hosts.update(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        keep(*arguments)

    monkeypatch.setattr(sweep, "_keep", look_around)
    path = write_sweep(tmp_path, seeds=[0], grid={"oracle": [False]})
    status, output, _ = freakwave("sweep", path, "--output", tmp_path / "out")
    assert (status, hosts, "saved against lookahead" in output) == (0, {"127.0.0.1"}, True)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "configs" / "sweeps").glob("*.yaml")), ids=lambda p: p.stem
)
@pytest.mark.slow
def test_every_setting_of_a_sweep_config_runs(path, tmp_path):
    settings = {trial.setting: trial.config for trial in read_sweep(path)}
    assert len(settings) > 1
    for number, config in enumerate(settings.values()):
        tiny = {**TINY, "steps": 128, "cpu_seconds": None, "side": "waves"}
        result = fw_agents.train(config.model_dump(), **tiny, output=tmp_path / str(number))
        assert result.grades.sides["waves"].suite.overall.choices > 0


def test_a_changed_default_gives_new_trials(tmp_path, monkeypatch):
    path = write_sweep(tmp_path, seeds=[0])
    (before,) = read_sweep(path)
    monkeypatch.setitem(PpoLearner.__init__.__kwdefaults__, "clip_range", 0.3)
    assert read_sweep(path)[0].name != before.name
    monkeypatch.undo()
    assert (
        read_sweep(write_sweep(tmp_path, seeds=[0], grid={"ppo.clip_range": [0.2]}))[0].name
        == before.name
    )


def test_a_seed_in_the_base_is_reported_as_ignored(tmp_path):
    with pytest.warns(UserWarning, match="^seed: ignored, as a sweep sets its own"):
        trials = read_sweep(write_sweep(tmp_path, base={"seed": 5}))
    assert [trial.config.seed for trial in trials] == [0, 1, 2]


def test_a_folder_keeps_the_defaults_of_the_release_that_began_it(tmp_path):
    def formats():
        return [trial.config.format for trial in read_sweep(path, tmp_path)]

    base = {"method": "learners:Counting", "rules.cleaners": 1, "steps": 1}
    path = write_sweep(tmp_path, base=base, grid={"format": [3], "side": ["waves"]}, seeds=[0])
    (trial,) = read_sweep(path)
    fw_agents.train(trial.config.model_dump(), output=tmp_path / "trials/a", grade=False)
    path = write_sweep(tmp_path, base=base, seeds=[0])
    assert formats() == [4]
    shutil.copytree(DATA / "release-1.3.0/ppo", tmp_path / "trials/b")
    with pytest.warns(UserWarning, match="begun by an earlier release"):
        assert formats() == [3]


def test_an_edited_module_or_another_opponent_gives_new_trials(tmp_path, monkeypatch):
    def stored():
        trials = read_sweep(path)
        return trials[0].name in stored_trials(tmp_path, trials)

    def save_opponent(seed):
        shutil.rmtree(tmp_path / "rival", ignore_errors=True)
        fw_agents.save(random_layers(seed), tmp_path / "rival", rules=Rules(cleaners=3))

    source, text = tmp_path / "swept.py", "from learners import Counting"
    source.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    save_opponent(0)
    grid = {"method": ["swept:Counting"], "opponent": [str(tmp_path / "rival")]}
    path = write_sweep(tmp_path, seeds=[0], grid=grid)
    (trial,) = read_sweep(path)
    fw_agents.train(trial.config.model_dump(), output=tmp_path / "trials" / trial.name, grade=False)
    assert stored()
    source.write_text(f"{text}  # And more.")
    assert not stored()
    source.write_text(text)
    assert stored()
    save_opponent(1)
    assert not stored()


@pytest.mark.slow
def test_a_finished_trial_outlives_its_worker(tmp_path):
    (trial,) = read_sweep(write_sweep(tmp_path, seeds=[0], grid={"oracle": [False]}))
    with sweep._client(None, 1) as client:
        queue = distributed.Queue()
        order = trial.name, trial.config.model_dump(), False, queue
        distributed.wait(client.submit(sweep.run_trial, *order))
        (scratch,) = client.run(lambda dask_worker: dask_worker.local_directory).values()
        client.cluster.scale(0)
        wait_for(lambda: not client.nthreads())
        name, packed = queue.get(timeout=60)
    sweep._keep(packed, tmp_path / name)
    assert json.loads((tmp_path / name / "result.json").read_text())["folder"] == str(
        tmp_path / name
    )
    assert not Path(scratch).parent.exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"grid": {"ppo.entrpy": [1]}}, "did you mean 'entropy'"),
        ({"grid": {"ppo.entropy": [0, 7]}}, "ppo.entropy is 7.0, but"),
        ({"grid": {"ppo.entropy": 1}}, "list"),
        ({"grid": {"seed": [1]}}, "cannot vary seed"),
        ({"grid": {"processes": [1, 2]}}, "cannot vary processes"),
        ({"grid": {key: list(range(1, 99)) for key in ("a", "b", "c")}}, "1 to 10,000 trials"),
        ({"seeds": [1, 1]}, "same trial twice"),
        ({"sedes": [1]}, "did you mean 'seeds'"),
    ],
)
def test_a_wrong_sweep_is_refused_before_it_starts(tmp_path, fields, message):
    with pytest.raises(ValueError, match=message):
        read_sweep(write_sweep(tmp_path, **fields))


@pytest.mark.usefixtures("no_workers")
def test_compare_takes_each_setting_of_a_sweep_as_a_method(tmp_path, freakwave):
    grid = {"ppo.entropy": [0.01, 0.5], "network.width": [4, 8]}
    base = {**TINY, "side": "waves", "opponent": "random", "steps": 128, "rules.cleaners": 2}
    trials = read_sweep(write_sweep(tmp_path, base=base, grid=grid, seeds=[10, 2]))
    for trial in trials:
        output = tmp_path / "trials" / trial.name
        fw_agents.train(trial.config.model_dump(), output=output, grade=False)
    result = fw_agents.compare(f"{tmp_path}:sample=true", games=2)
    runs = {(t.config.network.width, t.config.ppo.entropy, t.config.seed): t.name for t in trials}
    assert result.methods == {
        f"network.width={width} ppo.entropy={entropy}": tuple(
            f"{tmp_path / 'trials' / runs[width, entropy, seed]}:sample=true" for seed in (2, 10)
        )
        for width in (4, 8)
        for entropy in (0.01, 0.5)
    }
    assert set(result.plays.values()) == {"sampling"}
    shown = json.loads(freakwave("compare", tmp_path, "random", "--games", 2, "--json")[1])
    assert list(shown["methods"]) == [*result.methods, "random"]
    with pytest.raises(ValueError, match="a sweep's folder that has trials"):
        fw_agents.compare(tmp_path / "trials")


def test_trials_of_an_edited_opponent_are_another_method(tmp_path):
    base = {**TINY, "side": "waves", "opponent": str(tmp_path / "opponent"), "steps": 128}
    for seed in range(2):
        shutil.rmtree(tmp_path / "opponent", ignore_errors=True)
        fw_agents.save(random_layers(seed), tmp_path / "opponent", rules=Rules(cleaners=3))
        fw_agents.train(base, output=tmp_path / "trials" / str(seed), grade=False)
    assert [name[:8] for name in runs_by_setting(tmp_path)] == ["sources="] * 2
