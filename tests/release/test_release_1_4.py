"""What release 1.4.0 promised. Its samples are never edited."""

import json
import re
import shutil

import numpy as np
import pyarrow.parquet
import pytest

import fw_agents
from release import test_release_1_1
from release.make_samples_1_4 import DATASET, GRADE_A_CLASS, PAIR, RUNS, figures, moves, rows
from release.test_release_1_0 import assert_within, rows_of
from release.test_release_1_1 import settings_in
from support import DATA

SAMPLES = DATA / "release-1.4.0"


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    return tmp_path / "samples"


def stored(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def numbers_in(row):
    return {name: float(text) for name, text in row.items() if re.fullmatch(r"[-\d.e]+", text)}


def test_every_name_and_command_takes_what_it_took(monkeypatch):
    monkeypatch.setattr(test_release_1_1, "PINNED", stored("interface"))
    test_release_1_1.test_every_name_takes_the_arguments_that_it_took()
    test_release_1_1.test_every_command_takes_the_flags_that_it_took()


def test_the_shipped_agents_the_runs_and_their_options_play_as_they_did(samples):
    assert moves() == stored("moves")


def test_true_values_priors_and_probabilities_are_what_they_were(samples):
    found = figures()
    for name, array in stored("figures").items():
        np.testing.assert_allclose(found[name], array, rtol=1e-5, err_msg=name)


def test_an_exact_match_gives_the_same_record(freakwave):
    output = freakwave("match", *PAIR, "--exact", "--rule", "cleaners=3", "--json")[1]
    assert_within(stored("match"), json.loads(output))


def test_a_comparison_has_the_rows_that_it_had(samples):
    for old, new in zip(stored("rows"), rows(), strict=True):
        assert_within(old, new)


@pytest.mark.slow
def test_a_class_gets_the_same_grades_and_the_one_who_peeks_gets_none(samples, freakwave):
    before = rows_of(samples / "grades.csv")
    (samples / "grades.csv").unlink()
    assert freakwave(*GRADE_A_CLASS)[0] == 1
    after = rows_of(samples / "grades.csv")
    assert ["fault" in row for row in after] == [False, True]
    for old, new in zip(before, after, strict=True):
        assert old.keys() <= new.keys()
        assert_within(numbers_in(old), numbers_in(new))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_with_its_settings_and_its_logs(samples, name):
    config, before = settings_in(samples / name), rows_of(samples / name / "metrics.csv")
    assert not fw_agents.train(resume=name, output=name, grade=False).stopped_early
    assert_within(config, settings_in(samples / name))
    after = rows_of(samples / name / "metrics.csv")
    assert after[: len(before)] == before
    assert len(after) > len(before)


def test_a_config_trains_again_with_its_settings(samples):
    fw_agents.train("ppo/config.yaml", output="again", steps=128, grade=False)
    config = settings_in(samples / "ppo") | {"steps": 128}
    del config["format"]
    assert_within(config, settings_in(samples / "again"))


def test_the_same_seed_gives_the_same_games_in_each_file_of_a_dataset(samples, freakwave):
    assert freakwave("dataset", "again", *DATASET)[0] == 0
    for split in ("train.parquet", "test.parquet"):
        old, new = (pyarrow.parquet.read_table(samples / n / split) for n in ("positions", "again"))
        assert old["terminated"].to_pylist()[-1]
        assert new.select(old.column_names).equals(old)
