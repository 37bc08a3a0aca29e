from unittest import mock

import pytest

import fw_agents
from fw_agents.evaluation.grader import Grader
from tiny import TINY


def test_ctrl_c_during_the_final_grades_stores_none_of_them(tmp_path):
    settings = {**TINY, "method": "value_iteration", "steps": 128}
    interrupt = mock.patch.object(Grader, "measure", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        fw_agents.train(settings, output=tmp_path / "run")
    assert not (tmp_path / "run" / "result.json").exists()
    assert fw_agents.train(resume=tmp_path / "run").grades.sides["waves"].missing == {}
