"""Runs on clusters, on other devices and at second tries."""

import errno
import os
import platform
import shlex
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import yaml
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

import fw_agents
import fw_env
import learners
from fw_agents.methods.muon import MuonNetwork
from fw_agents.methods.ppo.games import PracticeGames
from fw_agents.methods.torch_parts import check_device
from fw_agents.methods.value_iteration.value_network import ValueNetwork
from fw_agents.storage.files import read_agent
from fw_agents.storage.run_folder import RunFolder
from networks import random_layers
from tiny import TINY

RULES = fw_env.Rules(cleaners=2)
QUICK = {
    "rules.cleaners": 2,
    "steps": 30,
    "phase_steps": 10,
    "monitor.games": 4,
    "monitor.width": 4,
}
VALUES = {"steps": 64, "phase_steps": 64, "network.width": 8, "value_iteration.mending": 1}
VALUES |= dict.fromkeys(("value_iteration.games", "value_iteration.turns"), 8)
VALUES |= {"value_iteration.batch_size": 64}
WORDS = ["method=learners:Counting", *(f"{key}={value}" for key, value in QUICK.items())]


def train(folder, method=learners.Counting, **settings):
    return fw_agents.train(method=method, output=folder, **{**QUICK, "grade": False, **settings})


def resume(run, **settings):
    return fw_agents.train(resume=run, trust=True, grade=False, **settings)


def rows(folder):
    return [row for row in RunFolder(folder).read_checkpoint().state.rows if row["side"] == "waves"]


def scalars(folder, tag):
    return EventAccumulator(str(folder / "tensorboard")).Reload().Scalars(tag)


def test_without_the_oracle_neither_a_thread_nor_an_import_gets_at_it(tmp_path, monkeypatch):
    (tmp_path / "peeks.py").write_text(
        "import fw_env\nfrom learners import Counting\nfw_env.solve(fw_env.Rules(cleaners=2))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for method in ("peeks:Counting", learners.PeekingInAThread):
        with pytest.raises(ValueError, match="oracle=false forbids it"):
            train(tmp_path / "run", method, oracle=False)
    assert fw_env.solve(RULES).rules == RULES


def test_the_callers_own_threads_keep_the_oracle(tmp_path, monkeypatch):
    learning, solved = threading.Event(), threading.Event()

    def grade():
        learning.wait()
        try:
            values.append(fw_env.solve(RULES).value(fw_env.State.initial(RULES)))
        finally:
            solved.set()

    values = []
    threading.Thread(target=grade).start()
    monkeypatch.setattr(
        learners.Counting, "learn", lambda *_: learning.set() or (solved.wait() and {})
    )
    train(tmp_path, oracle=False)
    assert values == [1]


def test_a_resume_keeps_the_logs_and_all_that_users_put_there(tmp_path):
    run = train(tmp_path, max_seconds=0)
    with SummaryWriter(tmp_path / "tensorboard") as writer:
        writer.add_scalar("mine", 7, 1)
    notes = [tmp_path / folder / "notes.txt" for folder in ("", "tensorboard", "waves", "last")]
    for note in notes:
        note.write_text("mine")
    before = scalars(tmp_path, "waves/count")
    resume(run)
    after = scalars(tmp_path, "waves/count")
    assert (after[:1], [event.step for event in after]) == (before, [10, 20, 30])
    assert scalars(tmp_path, "mine")[0].value == 7
    assert all(note.read_text() == "mine" for note in notes)


@pytest.mark.parametrize("name", ["run", os.fsdecode(b"caf\xe9")])
def test_events_that_a_kill_cut_are_written_again(tmp_path, name):
    run = train(tmp_path / name, steps=20)
    (events,) = (tmp_path / name / "tensorboard").iterdir()
    events.write_bytes(events.read_bytes()[:-9])
    resume(run, steps=30)
    moved = (tmp_path / name).rename(tmp_path / "moved")
    assert [event.step for event in scalars(moved, "waves/count")] == [10, 20, 30]


@pytest.mark.parametrize(
    ("method", "first", "more", "steps"),
    [
        (learners.Counting, {"cpu_seconds": 3, "steps": 999}, {"cpu_seconds": 5}, 50),
        (learners.Declaring, {"steps": 12}, {"steps": 60}, 60),
    ],
)
def test_an_extension_that_was_interrupted_goes_on(
    tmp_path, monkeypatch, method, first, more, steps
):
    learners.PHASES.clear()
    monkeypatch.setattr(time, "process_time", lambda: 0.5 * len(learners.PHASES))
    run = train(tmp_path, method, **first)
    interrupt = mock.patch.object(learners.Counting, "learn", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        resume(run, **more)
    resume(run, **more)
    done = sorted({row["steps"] for row in rows(tmp_path)})
    assert done == list(range(done[0], steps + 1, done[0]))


def test_more_cpu_seconds_go_on_from_their_place_in_the_longer_schedule(tmp_path, monkeypatch):
    learners.PHASES.clear()
    monkeypatch.setattr(time, "process_time", lambda: 0.5 * len(learners.PHASES))
    run = train(tmp_path, cpu_seconds=3, steps=999)
    before = len(learners.PHASES)
    resume(run, cpu_seconds=5)
    _, first_phase = learners.PHASES[before]
    assert first_phase.share_done() == 3 / 5
    with pytest.raises(ValueError, match="goes by cpu_seconds"):
        resume(run, steps=100)


def test_where_a_run_goes_may_change_and_its_own_config_resumes_it(tmp_path):
    config = tmp_path / "config.yaml"
    given = {**QUICK, "method": "learners:Softmax", "steps": 5, "output": str(tmp_path / "run")}
    config.write_text(yaml.safe_dump(given))
    run = fw_agents.train(config, grade=False)
    for _ in range(2):
        resume(run, config=config, steps=15, processes=1, device="cuda:1", threads=2)
    assert RunFolder(tmp_path / "run").config().device == "cuda:1"
    assert [row["steps"] for row in rows(tmp_path / "run")] == [5, 10, 15]


def test_a_resume_refuses_by_name_what_it_could_not_follow(tmp_path, freakwave):
    run = train(tmp_path / "run", max_seconds=0)
    for key, value in {"output": tmp_path / "other", "format": 3, "steps": 20}.items():
        with pytest.raises(ValueError, match=f"a resumed run .* {key} is"):
            resume(run, **{key: value})
    with pytest.raises(ValueError, match=r"cpu_seconds is None and not 2\.0: only steps may grow"):
        resume(run, cpu_seconds=2)
    assert "--resume" in freakwave("train", "--settings", "--resume", run.folder)[2]


@pytest.fixture
def sampling_waves(tmp_path, freakwave):
    """A zip of waves that sample, for three cleaners."""
    policy = fw_agents.NetworkPolicy(random_layers(0), sample=True)
    fw_agents.save(policy, tmp_path / "agent", rules=fw_env.Rules(cleaners=3), side="waves")
    assert freakwave("export", tmp_path / "agent", tmp_path / "w.zip", "--side", "waves")[0] == 0
    return str(tmp_path / "w.zip")


def test_up_to_format_3_a_zip_declares_nothing_and_samples_only_if_asked(tmp_path, sampling_waves):
    with pytest.raises(ValueError, match="opponent"):
        train(tmp_path / "new", opponent=sampling_waves)
    for name, options in {"greedy": "", "sampling": ":sample=true"}.items():
        learners.PHASES.clear()
        train(tmp_path / name, opponent=sampling_waves + options, format=3, steps=10)
        found = [phase.opponents[0].deterministic for _, phase in learners.PHASES]
        assert found == [name == "greedy"] * 2


def test_init_may_be_for_the_other_side_if_that_is_allowed(tmp_path, sampling_waves, monkeypatch):
    started = []
    monkeypatch.setattr(learners.Counting, "warm_start", started.append, raising=False)
    with pytest.raises(ValueError, match="no agent for the cleaners: allow_other_rules=true"):
        train(tmp_path / "run", init=sampling_waves)
    train(tmp_path / "run", init=sampling_waves, allow_other_rules=True, steps=10)
    assert [policy.sides for policy in started] == [("waves",)] * 2


def test_more_steps_go_on_with_a_proved_run_which_is_then_proved_anew(tmp_path):
    easy = {"value_iteration.cleaners_goal": 0, "value_iteration.waves_goal": 2}
    run = train(tmp_path, "value_iteration", **VALUES | easy)
    before = rows(tmp_path)
    proved_weights = (tmp_path / "waves/weights.safetensors").read_bytes()
    assert run.proved == resume(run).proved == {"cleaners": 0, "waves": 2}
    assert rows(tmp_path) == before
    assert resume(run, steps=128, max_seconds=0).proved == {"cleaners": None, "waves": None}
    assert resume(run).proved == run.proved
    assert (tmp_path / "proved/64/waves/weights.safetensors").read_bytes() == proved_weights
    assert read_agent(tmp_path / "proved/64/waves").description.trained["proved"] == 2
    assert [(row["steps"], "loss" in row) for row in rows(tmp_path)[2:]] == [(128, 1), (128, 0)]


def test_more_steps_for_one_side_leave_the_others_proof_alone(tmp_path):
    easy = {"imitation": {"goal": 0, "batch_size": 10, "width": 5000}, "network.width": 8}
    run = train(tmp_path, "imitation", **easy, steps=10)
    assert run.proved == resume(run, steps=20).proved == {"cleaners": 0, "waves": None}
    steps = [
        (row["side"], row["steps"]) for row in RunFolder(tmp_path).read_checkpoint().state.rows
    ]
    assert steps == [("cleaners", 0), ("waves", 10), ("waves", 20)]


def test_more_mending_goes_on_as_if_it_had_been_given_at_once(tmp_path):
    hopeless = VALUES | {"value_iteration.cleaners_goal": 0, "value_iteration.waves_goal": 0}
    more = {"value_iteration.mending": 2}
    resume(train(tmp_path / "twice", "value_iteration", **hopeless), **more)
    train(tmp_path / "once", "value_iteration", **hopeless | more)
    twice, once = (RunFolder(tmp_path / name).read_checkpoint() for name in ("twice", "once"))
    assert twice.state.phases_done == 3
    np.testing.assert_equal(twice.tensors, once.tensors)


@pytest.mark.parametrize("method", ["ppo", "value_iteration", "imitation", "klent", "alphazero"])
@pytest.mark.filterwarnings("ignore:.*ignored with method")
def test_what_an_earlier_cell_left_in_torch_changes_nothing_and_stays(tmp_path, method):
    def learnt(name):
        settings = TINY | {"method": method, "steps": 128, "oracle": method == "imitation"}
        fw_agents.train(settings, output=tmp_path / name, grade=False)
        return RunFolder(tmp_path / name).read_checkpoint().tensors

    usual = learnt("usual")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.device("meta"):
            found = learnt("odd")
            left = torch.ones(1)
            assert (left.dtype, left.is_meta, torch.is_grad_enabled()) == (torch.float64, 1, 0)
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_equal(found, usual)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*ignored with method")
def test_ppos_opponent_is_its_module_on_the_device_also_after_a_resume(tmp_path, monkeypatch):
    def spy(games, phase, begin=PracticeGames.begin):
        networks.extend(type(opponent.network).__name__ for opponent in phase.opponents)
        begin(games, phase)

    networks = []
    monkeypatch.setattr(PracticeGames, "begin", spy)
    settings = TINY | {"network.module": "modules:Noisy", "steps": 256, "device": "cpu:0"}
    resume(fw_agents.train(settings, output=tmp_path, max_seconds=0, grade=False))
    assert networks == ["ModuleNetwork"] * 4


def test_a_network_that_is_too_large_to_save_is_refused_before_it_trains(tmp_path, monkeypatch):
    monkeypatch.setattr("fw_agents.storage.files.MAX_WEIGHTS_BYTES", 2000)
    with pytest.raises(ValueError, match="at most 2,000 bytes"):
        train(tmp_path / "run", learners.Linear)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_one_module_for_policy_and_value_counts_once_towards_that_size(tmp_path, monkeypatch):
    monkeypatch.setattr("fw_agents.storage.files.MAX_WEIGHTS_BYTES", 8000)
    settings = {"network.module": "modules:Bare", "klent": {"games": 4, "moves": 2}, "steps": 8}
    train(tmp_path, "klent", **settings)
    sizes = [path.stat().st_size for path in (tmp_path / "waves").rglob("*.onnx")]
    assert sum(sizes) > 8000
    assert fw_agents.load(tmp_path / "waves").critic_network


def test_the_printed_command_resumes_the_run(tmp_path, freakwave, monkeypatch):
    folder = tmp_path / "Ann's run & more"
    output = freakwave("train", *WORDS, f"output={folder}", "--max-seconds", 0, "--no-grade")[1]
    command = output.replace("\\\n", "").partition("To go on:")[2].strip().splitlines()[0]
    program, *words = shlex.split(command)
    assert Path(program).name == "freakwave"
    assert (freakwave(*words)[0], rows(folder)[-1]["steps"]) == (0, 30)
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert RunFolder(folder).resume_command(trust=False).endswith(f' "{folder}" --trust')


@pytest.mark.parametrize(
    ("file", "way_on"),
    [("starts.safetensors", "anew"), ("config.yaml", "anew"), ("run.json", "resume")],
)
def test_a_disk_that_is_full_at_the_start_leaves_a_folder_to_use(tmp_path, file, way_on):
    def write_bytes(path, content, write=Path.write_bytes):
        write(path, b"")
        if path.name.endswith(file):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    starts = {"positions": fw_env.StateArray.initial(1, RULES)}
    with mock.patch.object(Path, "write_bytes", write_bytes), pytest.raises(ValueError, match=file):
        train(tmp_path, starts=starts)
    run = train(tmp_path, starts=starts) if way_on == "anew" else resume(tmp_path)
    assert RunFolder(Path(run.folder)).is_run()
    assert rows(tmp_path)[-1]["steps"] == 30


def test_a_learners_figure_is_never_taken_for_a_grade(tmp_path):
    train(tmp_path, learners.Boasting, max_seconds=0)
    (row,) = rows(tmp_path)
    assert (row["learner_merit"], "merit" in row, "blunder_rate" in row) == (99, False, False)


def test_a_diverged_learner_is_named_with_what_is_left(tmp_path):
    message = f"NaN.*phase 1 of the waves, and the checkpoint in {tmp_path} can still be graded"
    with pytest.raises(ValueError, match=message):
        train(tmp_path, learners.Diverging)
    assert fw_agents.match(tmp_path, "random", games=1).games == 1


@pytest.mark.parametrize("method", ["ppo", "value_iteration", "imitation", "klent", "alphazero"])
def test_each_of_our_methods_says_in_one_line_that_it_diverged(tmp_path, method, monkeypatch):
    step = torch.optim.Adam.step

    def diverge(optimiser):
        step(optimiser)
        optimiser.param_groups[0]["params"][0].data.fill_(torch.nan)

    monkeypatch.setattr(torch.optim.Adam, "step", diverge)
    with pytest.raises(fw_env.FreakWaveError, match=r"^[^\n]*(NaN|not finite).*phase \d of the"):
        fw_agents.train(TINY, method=method, output=tmp_path)


def test_a_reader_of_the_checkpoint_does_not_end_the_run(tmp_path, monkeypatch):
    """Windows refuses to replace an open file. This one is open all through the second round."""
    replace, refused = Path.replace, []

    def refusing(path, target):
        if target.name == "checkpoint.safetensors" and len(learners.PHASES) >= 4:
            refused.append(len(learners.PHASES))
            if refused[-1] == 4 or refused.count(6) < 3:
                raise PermissionError(errno.EACCES, "in use")
        return replace(path, target)

    learners.PHASES.clear()
    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.warns(UserWarning, match="checkpoint.safetensors is in use"):
        train(tmp_path)
    assert [row["steps"] for row in rows(tmp_path)] == [10, 20, 30]


def test_a_busy_device_is_not_called_absent(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=RuntimeError("out of memory\nmore")))
    with pytest.raises(fw_env.FreakWaveError, match=r"^device 'cuda:0' fails: out of memory$"):
        check_device("cuda:0")
    with pytest.raises(ValueError, match="not here; valid: cpu, cuda:0"):
        check_device("cuda:1")


def test_value_iteration_calls_any_other_device_from_one_thread(tmp_path, monkeypatch):
    threads, inputs = set(), MuonNetwork.inputs
    spy = lambda *given: threads.add(threading.get_ident()) or inputs(*given)  # noqa: E731
    monkeypatch.setattr(MuonNetwork, "inputs", spy)
    # On "cpu" the games would ask our own layers, which round otherwise than torch.
    as_on_a_device = lambda self: self._policy_over(self.frozen()).more_saved  # noqa: E731
    weights = []
    for device, count in [("cpu:0", 1), ("cpu", 2)]:
        settings = {**TINY, "method": "value_iteration", "steps": 128, "device": device}
        if device == "cpu":
            monkeypatch.setattr(ValueNetwork, "value_function", as_on_a_device)
        run = fw_agents.train(settings, output=tmp_path / device, grade=False)
        weights.append(fw_agents.load(f"{run.folder}/waves").layers)
        assert len(threads) == count
    np.testing.assert_equal(*weights)


def test_the_callers_cuda_generator_is_put_back(tmp_path, monkeypatch):
    seeds = [5]
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", lambda: seeds[-1])
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", seeds.append)
    train(tmp_path, steps=10)
    assert (len(set(seeds)) > 1, seeds[-1]) == (True, 5)


def test_a_live_model_makes_no_float64_on_its_device(monkeypatch):
    """Apple's GPUs have none."""
    model = MaskablePPO("MlpPolicy", fw_agents.sb3.make_vec_env(2), seed=0)
    states, policy = fw_env.StateArray.initial(3, opening_moves=4), fw_agents.sb3.as_policy(model)
    monkeypatch.setattr(torch.Tensor, "double", mock.Mock(side_effect=TypeError))
    chances = policy.priors(states.observations(), states.masks())
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_a_flag_that_is_typed_as_a_setting_is_named(freakwave):
    status, _, errors = freakwave("train", "grade=false")
    assert (status, "grade is no key of a config" in errors) == (2, True)
