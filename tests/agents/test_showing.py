import dataclasses
import json

import pytest

import fw_agents
from fw_agents.common.records import Shown
from fw_agents.reports.cells import bounds
from fw_agents.reports.tables import tables_of
from fw_env import Rules
from networks import random_layers

RULES = Rules(cleaners=3)
NAME = "<b>$x$"


def parts_of(value):
    if isinstance(value, Shown):
        yield value
        value = vars(value)
    if isinstance(value, dict):
        for item in value.values():
            yield from parts_of(item)


@pytest.fixture(scope="module")
def evaluation():
    critic = random_layers(1, outputs=1)
    policy = fw_agents.NetworkPolicy(random_layers(0), critic=critic, sample=True)
    policy.__name__ = NAME
    return fw_agents.evaluate(policy, rules=RULES, games=20, width=20)


def test_every_result_and_part_has_a_short_repr_and_a_table(evaluation):
    rated = fw_agents.tournament({NAME: "random", "other": "perfect"}, rules=RULES, openings=9)
    parts = [*parts_of(evaluation), rated]
    assert len({type(part) for part in parts}) == 12
    for part in parts:
        assert repr(part).startswith(type(part).__name__)
        assert len(repr(part)) < 600
        assert "<td>" in part._repr_html_()
        assert NAME not in part._repr_html_()
    assert "&lt;b&gt;$x$ (sampling): NashConv" in evaluation._repr_html_()


def test_every_table_says_which_player_it_is_about(evaluation):
    titles = [table.title.removeprefix(NAME) for table in tables_of(evaluation.sides["waves"])]
    assert titles == [
        " (sampling) as the waves: results",
        " (sampling) as the waves: blunders",
        " (sampling) as the waves: state values",
        " (most likely move) as the waves: worst case",
        " (sampling) as the waves: against a best response",
    ]
    network = fw_agents.NetworkPolicy(random_layers(0))
    results = [
        fw_agents.match(network, "random", rules=RULES, games=2),
        fw_agents.transfer(network, [RULES], suite_size=9),
        fw_agents.best_response(network, side="waves", rules=RULES),
    ]
    for result in results:
        for table in tables_of(result):
            assert "NetworkPolicy (most likely move)" in str(table)
    ratings, _ = tables_of(fw_agents.tournament([network, "random"], rules=RULES, openings=2))
    assert ["NetworkPolicy", "most likely move"] in [row[:2] for row in ratings.rows]


def test_every_part_has_its_own_json(evaluation):
    whole = json.loads(evaluation.to_json())["sides"]["waves"]
    grade = evaluation.sides["waves"]
    assert json.loads(grade.to_json()) == whole
    assert json.loads(grade.suite.to_json()) == whole["suite"]
    assert grade.suite.overall.rate.to_dict() == whole["suite"]["overall"]["rate"]
    assert grade.to_dict()["suite"] == grade.suite.to_dict()


def test_printed_bounds_are_rounded_outwards(evaluation):
    assert bounds(dataclasses.replace(evaluation.nash_conv, lower=0.1239, upper=2.0001)) == (
        "0.123 to 2.001"
    )
