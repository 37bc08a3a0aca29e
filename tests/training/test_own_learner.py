"""What a user's learner gets from the trainer."""

import csv
import json
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fw_agents
import fw_env
import learners
from fw_agents.sweeps.summary import trial_figures
from fw_env import Rules
from support import DATA, SIDES, highest, inputs_for, lowest, random_states, run_python

RULES = Rules(cleaners=2)
INPUTS = inputs_for(random_states(RULES, 3))
QUICK = {"rules": RULES, "steps": 40, "phase_steps": 10, "monitor": {"games": 4, "width": 4}}


@pytest.fixture
def train(tmp_path):
    learners.PHASES.clear()

    def run(name="run", method="learners:Counting", **settings):
        return fw_agents.train(method=method, output=tmp_path / name, **{**QUICK, **settings})

    return run


def column(run, name, side="waves"):
    with open(f"{run.folder}/metrics.csv") as file:  # noqa: PTH123
        return [float(row[name]) for row in csv.DictReader(file) if row["side"] == side]


def plays_as(policy, model):
    return np.array_equal(policy(*INPUTS), model(*INPUTS))


def test_it_is_trained_logged_saved_and_graded(train):
    run = train(options={"step": "3e0", "label": "no"}, method=learners.Counting, steps=30)
    assert column(run, "count") == [3, 6, 9]
    assert math.isnan(column(run, "undefined")[0])
    assert tuple(run.grades.sides) == SIDES
    assert plays_as(fw_agents.load(f"{run.folder}/last", trust=True), highest)
    assert [phase.share_done(5) for _, phase in learners.PHASES[::2]] == [5 / 30, 15 / 30, 25 / 30]
    assert isinstance(learners.Counting(fw_agents.Setup(RULES, SIDES, 0, None)), fw_agents.Learner)


@pytest.mark.parametrize("oracle", [True, False])
def test_a_policy_that_cannot_be_searched_gets_every_other_grade(train, oracle):
    run = train(method=learners.Sampling, side="waves", steps=10, oracle=oracle)
    figures = {name for _, name, _ in trial_figures(run.to_dict())}
    assert "saved_against_random" in figures
    assert "attack_bound" not in figures
    missing = run.grades.sides["waves"].missing if oracle else run.missing["waves"]
    assert "its answers vary" in missing["worst_case"]


@pytest.mark.slow
def test_it_needs_no_torch(tmp_path):
    code = f"""
import sys, fw_agents
sys.path.append({learners.__file__.rpartition("/")[0]!r})
fw_agents.train(method="learners:Counting", rules={{"cleaners": 1}}, steps=1, output='run')
print("torch" in sys.modules)
"""
    assert run_python(code, cwd=tmp_path) == "False\n"


@pytest.mark.parametrize(("simultaneous", "first_met"), [(True, lowest), (False, highest)])
def test_self_play_meets_the_other_side_as_it_was(train, simultaneous, first_met):
    train(simultaneous=simultaneous, steps=10)
    (_, cleaners), (_, waves) = learners.PHASES
    assert plays_as(*cleaners.opponents, lowest)
    assert plays_as(*waves.opponents, first_met)


def test_a_league_and_a_callable_are_opponents(train):
    train("league", opponent="league", league={"games": 2})
    assert [len(phase.opponents) for _, phase in learners.PHASES] == [4] * 8
    learners.PHASES.clear()
    run = train(opponent=highest, side="waves", max_seconds=0)
    assert [(sides, phase.opponents) for sides, phase in learners.PHASES] == [
        (("waves",), (highest,))
    ]
    with pytest.raises(ValueError, match="give it again as opponent="):
        fw_agents.train(resume=run, trust=True)
    assert column(fw_agents.train(resume=run, trust=True, opponent=highest), "count")[-1] == 4


def test_one_learner_may_serve_both_sides(train):
    run = train(method="learners:CountingBoth", opponent="league", league={"games": 2})
    assert [sides for sides, _ in learners.PHASES] == [SIDES] * 4
    assert column(run, "count", "cleaners") == column(run, "count") == [1, 2, 3, 4]
    assert plays_as(learners.PHASES[1][1].opponents[0], highest)


@pytest.mark.parametrize("kind", ["initial", "random", "adversarial"])
def test_each_kind_of_start_position(train, kind):
    rules = Rules(cleaners=4)
    train(
        starts={"kind": kind, "width": 30},
        side="cleaners",
        opponent="random",
        rules=rules,
        steps=10,
    )
    starts = learners.PHASES[0][1].starts
    assert not (starts.to_move.any() or starts.is_over.any())
    assert (len(starts) == 0) == (kind == "initial")
    # The learner plays the lowest action, so nobody is past place 3 before round 4 of an attack.
    early = starts[starts.round == 3]
    assert early.counts[:, 4:].any() == (kind == "random")
    assert (len(np.unique(early.codes)) > 10) == (kind != "initial")


def test_a_callback_sees_each_phase_and_can_stop_a_run_that_then_resumes(train):
    reports = []

    def stop_after_three(report):
        reports.append(report)
        if report.steps == 30:
            report.stop()

    whole, run = train("whole"), train(callbacks=[stop_after_three], monitor={"every": 9})
    assert [(r.side, r.steps, r.figures["count"]) for r in reports] == [
        (side, 10 * count, count) for count in (1, 2, 3) for side in SIDES
    ]
    assert [plays_as(report.policy, highest) for report in reports[::2]] == [True, False, True]
    assert (run.stopped_early, tuple(run.grades.sides)) == (True, SIDES)
    resumed = fw_agents.train(resume=run, trust=True)
    assert (resumed.stopped_early, column(resumed, "draws")) == (False, column(whole, "draws"))


def test_progress_goes_to_a_function(train):
    calls = []
    train(progress=lambda *call: calls.append(call))
    done = [done for task, done, total in calls if (task, total) == ("Training", 80)]
    assert (done, done[-1]) == (sorted(done), 80)


def test_snapshots_load_as_agents(train, tmp_path):
    train(snapshot_steps=15, steps=60)
    snapshots = sorted((tmp_path / "run" / "snapshots").iterdir())
    assert [path.name for path in snapshots] == ["20", "30", "50", "60"]
    odd = [plays_as(fw_agents.load(path, trust=True), highest) for path in snapshots]
    assert odd == [False, True, True, False]


def test_cpu_seconds_end_the_run_with_its_schedule_complete(train, monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: 0.5 * len(learners.PHASES))
    run = train(cpu_seconds=7, steps=10_000)
    assert (run.cpu_seconds, run.stopped_early, learners.PHASES[-1][1].share_done(10)) == (
        7,
        False,
        1,
    )
    assert fw_agents.train(resume=run, cpu_seconds=9, trust=True).cpu_seconds == 9


def test_more_steps_extend_a_run_and_other_changes_are_refused_by_name(train):
    run = train(steps=5, options={"step": 1})
    for change, message in [
        ({"seed": 1}, "seed is 0 and not 1"),
        ({"ppo": {"entropy": 0.4}}, "ppo.entropy"),
        ({"options": {"step": 2}}, "options.step"),
        ({"steps": 4}, "steps is 5 and not 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            fw_agents.train(resume=run, trust=True, **change)
    longer = fw_agents.train(resume=run, steps=15, seed=0, options={"step": 1}, trust=True)
    assert column(longer, "steps") == [5, 10, 15]
    assert column(fw_agents.train(resume=run, trust=True), "steps") == [5, 10, 15]


def test_a_run_plays_from_its_last_checkpoint_while_it_goes_on(train, tmp_path, caplog):
    odd = []

    def look(report):
        odd.append(plays_as(fw_agents.load(tmp_path / "run", trust=True), highest))

    run = train(callbacks=[look], side="waves", opponent="random", steps=20)
    fw_agents.train(resume=run, callbacks=[look], steps=30, trust=True)
    assert odd == [True, False, True]
    assert "unfinished, so its last checkpoint plays, after 30 steps" in caplog.text


def test_init_takes_up_the_same_methods_agent_under_other_rules(train):
    small = train("small", steps=30)
    run = train(init=f"{small.folder}/last", rules=Rules(cleaners=3), steps=10, trust=True)
    assert column(run, "count") == [4]
    with pytest.raises(ValueError, match="has no warm_start"):
        train("other", init="champion")


@pytest.mark.parametrize("source", ["", "/last", "/snapshots/10/waves", "unfinished"])
def test_init_takes_up_an_agent_that_was_saved_whole(train, tmp_path, source):
    options = {"method": learners.Linear, "side": "waves", "opponent": "random", "grade": False}
    train("first", **options, snapshot_steps=10, monitor={"every": 1}, steps=30)
    if source == "unfinished":
        (tmp_path / "first" / "result.json").unlink()
        source = ""
    init = f"{tmp_path}/first{source}"
    phases = fw_agents.load(init)._agent.description.trained["steps"] // 10
    assert column(train(**options, init=init, steps=10), "count") == [phases + 1]


def test_a_learner_whose_state_does_not_hold_its_policy_is_refused(train):
    with pytest.raises(ValueError, match=r"state_dict gives other moves in \d+ of 64 positions"):
        train(method=learners.Forgetful)


def test_compiling_is_not_charged_to_the_run(train):
    started = time.process_time()
    run = train(method=learners.Compiling, steps=10, side="waves", opponent="random", grade=False)
    assert run.cpu_seconds < (time.process_time() - started) / 10


def test_runs_in_threads_equal_a_run_alone(train):
    def draws(name):
        return column(train(name, learners.Slow, grade=False), "draws")

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draws, "ab")) == [draws("alone")] * 2


def test_without_the_oracle_no_agent_that_learnt_from_it_takes_part(train, tmp_path, freakwave):
    def ppo(name, **settings):
        tiny = {"steps": 4, "ppo": {"games": 2, "n_steps": 2}, "grade": False}
        return train(name, "ppo", **tiny, allow_other_rules=True, **settings).folder

    taught = ppo("taught", opponent="perfect")
    tainted = [
        "champion",
        taught,
        ppo("pupil", init=taught),
        ppo("rival", opponent=fw_agents.load(f"{tmp_path}/pupil")),
        ppo("attacked", starts={"kind": "adversarial", "width": 2}),
        fw_agents.save(fw_agents.load(f"{taught}/waves"), tmp_path / "copy"),
        DATA / "release-1.1.0" / "imitation",
    ]
    for name in ("x.zip", "x.onnx", "x.safetensors"):
        assert freakwave("export", taught, tmp_path / name, "--side", "waves")[0] == 0
        tainted.append(tmp_path / name)
    for spec in tainted:
        for key in ("init", "opponent"):
            with pytest.raises(ValueError, match="learnt from the oracle, but oracle=false"):
                ppo("refused", oracle=False, side="waves", **{key: spec})
    assert not (tmp_path / "refused").exists()
    ppo("allowed", oracle=False, init=ppo("plain"), opponent="master")


def test_a_change_of_the_source_is_named_where_no_answer_shows_it(tmp_path, monkeypatch):
    source = tmp_path / "edited.py"
    source.write_text("from learners import Counting")
    monkeypatch.syspath_prepend(tmp_path)
    given = {**QUICK, "method": "edited:Counting", "output": tmp_path / "run", "grade": False}
    run = fw_agents.train(**given, max_seconds=0)
    source.write_text("from learners import Counting  # And more.")
    with pytest.warns(UserWarning, match="'edited:Counting' has changed since"):
        fw_agents.load(run, trust=True)
    with pytest.warns(UserWarning, match="'edited:Counting' has changed since"):
        fw_agents.train(resume=run, trust=True, grade=False)


def test_a_change_of_an_opponent_that_is_named_by_its_file_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = tmp_path / "rival.py"
    source.write_text("from support import lowest")
    given = {**QUICK, "method": learners.Counting, "opponent": "./rival.py:lowest", "grade": False}
    run = fw_agents.train(**given, output="run", max_seconds=0)
    source.write_text("from support import lowest  # And more.")
    with pytest.warns(UserWarning, match="rival.py:lowest' has changed since"):
        fw_agents.train(resume=run, trust=True, grade=False)


def test_outside_code_is_imported_only_with_trust(train, tmp_path, monkeypatch, freakwave):
    run, unfinished = train(), train("unfinished")
    (tmp_path / "unfinished" / "result.json").unlink()
    monkeypatch.delitem(sys.modules, "learners")
    for open_it in (
        lambda: fw_agents.train(resume=run),
        lambda: fw_agents.evaluate(run),
        lambda: fw_agents.match("random", unfinished),
        lambda: fw_agents.train(init=run, output=tmp_path / "next", **QUICK),
    ):
        with pytest.raises(ValueError, match=r"'learners:Counting'.*trust=True \(--trust\)"):
            open_it()
    with pytest.raises(ValueError, match="unknown option"):
        fw_agents.load(f"{run.folder}:trust=true")
    assert "learners" not in sys.modules
    assert freakwave("match", run.folder, "random", "--games", 2, "--trust")[0] == 0


def test_a_stored_opponent_that_names_code_needs_trust_too(train):
    run = train(method="ppo", opponent="support:lowest", steps=4, ppo={"games": 2, "n_steps": 2})
    with pytest.raises(ValueError, match="'support:lowest'"):
        fw_agents.train(resume=run)


def test_without_the_oracle_no_method_gets_at_a_table(train):
    fw_env.solve(RULES)
    with pytest.raises(ValueError, match="oracle=false forbids it"):
        train(method="learners:Peeking", oracle=False)
    with pytest.raises(ValueError, match="oracle=false forbids it"):
        train("two", opponent=fw_agents.load("perfect", rules=RULES), oracle=False, method="ppo")


def test_what_a_learner_prints_stays_out_of_the_json(freakwave, tmp_path):
    words = [
        "method=learners:Counting",
        "options.noisy=yes",
        "rules.cleaners=1",
        "steps=1",
        "--json",
    ]
    _, output, errors = freakwave("train", *words, f"output={tmp_path}")
    assert (json.loads(output)["kind"], errors.count("learning")) == ("training", 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"stepp": 2}}, "did you mean 'step'"),
        ({"method": "learners:Idle"}, "lacks learn, policy, state_dict, load_state_dict"),
        ({"method": "learners:Opaque"}, "'optimiser' has <built-in function print>"),
        ({"method": "learners:PHASES"}, "no class of learners"),
        ({"method": "lerners:Counting"}, "unknown method or module"),
        ({"method": lambda setup: None}, "top level of a module"),
        ({"callbacks": print}, "list of functions"),
        ({"max_seconds": -1}, "max_seconds"),
    ],
)
def test_a_slip_is_named_before_a_folder_is_made(train, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        train(**settings)
    assert not list(tmp_path.iterdir())


def test_running_out_of_memory_is_one_line(train):
    with pytest.raises(fw_env.FreakWaveError, match=r"^training ran out of memory"):
        train(method="learners:Greedy")


def test_a_file_as_the_opponent_is_run_again_only_with_trust(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rival.py").write_text("from support import highest as policy")
    run = train(side="waves", opponent="./rival.py:policy", grade=False)
    assert plays_as(learners.PHASES[0][1].opponents[0], highest)
    stored = json.loads((tmp_path / "run" / "waves" / "agent.json").read_text())
    assert "./rival.py:policy" in stored["trained"]["sources"]
    with pytest.raises(ValueError, match=r"'\./rival\.py:policy', which is imported only if"):
        fw_agents.train(resume=run, steps=80)
