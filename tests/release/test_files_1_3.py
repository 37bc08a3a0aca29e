"""The rest of what release 1.3.0 stored, and its manual's programs. They are never edited."""

import json
import shutil

import pyarrow.parquet
import pytest

import fw_agents
from release import test_release_1_1
from release.make_files_1_3 import DATASETS, EXPORTS, PAGES, answers, dataset_command
from release.test_release_1_0 import assert_within, rows_of
from release.test_release_1_1 import settings_in
from support import DATA

SAMPLES = DATA / "release-1.3.0-files"
ANSWERS = json.loads((SAMPLES / "answers.json").read_text())
# An upgrade step of 1.4: words of doubt no longer take an answer back.
OUTDATED = 'assert text.read(state, "Answer: 1 3 5\\nBut let me check").fault == "unreadable"\n'


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    return tmp_path / "samples"


def assert_answers_as(spec, stored):
    found = answers(spec, "priors")
    assert found["moves"] == stored["moves"], spec
    for name in stored.keys() - {"moves"}:
        assert found[name] == pytest.approx(stored[name], abs=1e-6), spec


def test_every_agent_and_export_has_its_moves_priors_and_values(samples):
    for spec, stored in ANSWERS.items():
        assert_answers_as(spec, stored)


def test_an_agent_exports_as_it_did(samples, freakwave):
    for name, source in EXPORTS.items():
        assert freakwave("export", source, f"again-{name}", "--side", "waves")[0] == 0
        assert_answers_as(f"again-{name}", ANSWERS[name])


def test_a_finished_run_keeps_its_agents_and_its_grades(samples):
    result = samples / "finished/result.json"
    grades = json.loads(result.read_text())["grades"]
    fw_agents.train(resume="finished", grade=False)
    assert json.loads(result.read_text())["grades"] == grades
    assert_answers_as("finished", ANSWERS["finished"])


def test_a_killed_run_goes_on_with_its_settings_and_its_logs(samples):
    config, rows = settings_in(samples / "killed"), rows_of(samples / "killed/metrics.csv")
    fw_agents.train(resume="killed", grade=False)
    assert_within(config, settings_in(samples / "killed"))
    after = rows_of(samples / "killed/metrics.csv")
    assert (after[: len(rows)], after[-1]["steps"]) == (rows, "1024")


def test_a_sweep_is_read_and_not_trained_again(samples, freakwave):
    test_release_1_1.test_a_sweep_is_read_and_not_trained_again(samples, freakwave)


def test_an_attack_finds_the_game_that_it_found_and_that_record_opens(samples, freakwave):
    stored = json.loads((samples / "attack.json").read_text())
    assert_within(stored, json.loads(fw_agents.attack("finished", side="waves").to_json()))
    status, text, _ = freakwave("replay", stored["moves"], "--rule", "cleaners=3")
    assert status == 0
    assert f"Saved {stored['saved']}" in text


@pytest.mark.parametrize("name", DATASETS)
def test_the_same_seed_gives_the_same_dataset(samples, freakwave, name):
    assert freakwave(*dataset_command(name, "again"))[0] == 0
    for split in ("train.parquet", "test.parquet"):
        old, new = (pyarrow.parquet.read_table(samples / n / split) for n in (name, "again"))
        assert new.select(old.column_names).equals(old)


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
@pytest.mark.long
def test_a_program_of_the_manual_runs(samples, page):
    program = (samples / "manual" / f"{page}.txt").read_text().replace(OUTDATED, "")
    names = {}
    exec(compile(program, page, "exec"), names)
    assert len(names) > 1
