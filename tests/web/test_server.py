"""What the page is told. `tests/browser` checks what it makes of that."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fw_agents
from fw_agents import save
from fw_agents.playing.lines import Line
from fw_env import Rules, State, solve
from networks import random_layers
from support import inputs_for, lowest, minimax


def view_of(client, moves="", **sheet):
    answer = client.post("/api/view", json={"moves": moves, "at": len(moves), **sheet})
    return answer.raise_for_status().json()


def attack(client, agent, side):
    while True:
        answer = client.post("/api/attack", json={"agent": agent, "side": side}).json()
        if "searching" not in answer:
            return answer


def test_analysis_gives_exact_values_beside_the_agents_probabilities(client, small_oracle):
    game = Line.of(State.initial(small_oracle.rules), "001456011")
    state, values = game.states[3], [small_oracle.value(state) for state in game.states]
    view = view_of(client, game.digits, at=3, agent="lookahead", analysis=True)
    expected = fw_agents.load("lookahead", rules=state.rules).probabilities(*inputs_for([state]))
    assert {c["action"]: c["value"] for c in view["choices"]} == small_oracle.action_values(state)
    assert [c["chance"] for c in view["choices"]] == expected[0, 1:].tolist()
    assert [c["best"] for c in view["choices"]] == [
        c["value"] == values[3] for c in view["choices"]
    ]
    assert view["values"] == values
    changes = [values[number] != values[number + 1] for number in range(9)]
    assert any(changes)
    assert [bool(move["blunder"]) for move in view["moves"]] == changes


def test_without_analysis_nothing_is_given_away(client):
    view = view_of(client, "001", agent="perfect")
    assert view["values"] == []
    assert {(c["value"], c["best"], c["chance"]) for c in view["choices"]} == {(None, False, None)}


def test_a_plain_function_shows_its_move_as_certain(client):
    view = view_of(client, "0", agent="support:lowest", analysis=True)
    assert [choice["chance"] for choice in view["choices"]] == [1, 0]


def test_a_position_that_cannot_arise_can_be_played_without_values(client):
    view = view_of(client, start="0/0/0/0/0/0/3 frfrfr c1 - 1 0 0", analysis=True, agent="perfect")
    assert [choice["action"] for choice in view["choices"]] == [6]
    assert "cannot arise" in view["valuesMissing"]


def test_a_link_opens_what_was_shared(client):
    view = view_of(client, "0122", at=2, waves="random", agent="perfect", analysis=True)
    opened = client.post("/api/open", json={"text": f"http://localhost/#{view['link']}"}).json()
    assert opened == {"sheet": view["sheet"], "note": ""}


def test_a_link_with_a_foreign_agent_opens_without_it(client):
    text = "#v=1&rules=cleaners=3&moves=012&waves=support:highest&cleaners=random"
    opened = client.post("/api/open", json={"text": text}).json()
    assert [opened["sheet"][key] for key in ("moves", "cleaners", "waves")] == [
        "012",
        "random",
        None,
    ]
    assert "unknown agent 'support:highest'" in opened["note"]


@pytest.mark.parametrize("side", ["cleaners", "waves"])
def test_an_attack_opens_the_worst_game_at_its_first_blunder(serving, side):
    rules = Rules(cleaners=2)
    oracle = solve(rules)
    with serving(rules, "support:lowest", width=100_000) as client:
        found = attack(client, "support:lowest", side)
    game = Line.of(State.initial(rules), found["sheet"]["moves"])
    blunders = [
        at
        for at, state in enumerate(game.states[:-1])
        if state.to_move == side and oracle.value(state) != oracle.value(game.states[at + 1])
    ]
    assert game.end.saved == minimax(rules, side, lowest)(game.start)
    assert found["sheet"]["at"] == blunders[0]
    assert f"worst case: exactly {game.end.saved}." in found["note"]
    assert "bound" not in found["note"]


def test_a_bound_is_worded_as_a_bound(serving, oracle):
    with serving(oracle.rules, width=1) as client:
        note = attack(client, "perfect", "waves")["note"]
    assert "It makes no blunder there. Saved in the worst case: at least 5. This is a bound" in note


def test_a_saved_agent_is_offered_for_its_own_side(serving, small_oracle, tmp_path):
    save(random_layers(0), tmp_path / "mine", rules=small_oracle.rules, side="waves")
    name = str(tmp_path / "mine")
    with serving(small_oracle.rules, name) as client:
        agents = client.get("/api/setup").json()["agents"]
        refusal = client.post("/api/reply", json={"cleaners": name}).json()
    assert agents[0] == {"name": name, "sides": ["waves"], "waitsFor": None}
    assert [agent["name"] for agent in agents[1:]] == ["lookahead", "random", "perfect"]
    assert refusal["detail"].endswith("does not play the cleaners")
    with serving(small_oracle.rules, name, allow_other_rules=True) as client:
        assert client.post("/api/reply", json={"cleaners": name}).json() == {"action": 0}


def test_one_tabs_requests_do_not_change_anothers_replies(client):
    def replies(moves):
        sheet = {"moves": moves, "at": 3, "waves": "random"}
        return {client.post("/api/reply", json=sheet).json()["action"] for _ in range(6)}

    alone = replies("012")
    with ThreadPoolExecutor(3) as tabs:
        assert next(tabs.map(replies, ["012", "000", "001"])) == alone
    assert len(alone) == 1


def test_a_slow_attack_holds_up_no_other_tab(serving, small_oracle, monkeypatch):
    def slow(observations, masks):
        may_answer.wait()
        return lowest(observations, masks)

    may_answer = threading.Event()
    monkeypatch.setattr("support.highest", slow)
    with serving(small_oracle.rules, "support:highest") as client:
        order = {"agent": "support:highest", "side": "waves"}
        try:
            assert client.post("/api/attack", json=order).json() == {"searching": True}
            assert client.post("/api/reply", json={"cleaners": "perfect"}).json() == {"action": 0}
        finally:
            may_answer.set()
        assert attack(client, **order)["sheet"]["waves"] == "support:highest"


def test_an_agents_fault_is_reported(serving, small_oracle, monkeypatch):
    monkeypatch.setattr("support.highest", lambda observations, masks: 1 / 0)
    with serving(small_oracle.rules, "support:highest") as client:
        answer = client.post("/api/reply", json={"cleaners": "support:highest"})
        view = view_of(client, agent="support:highest", analysis=True)
        assert attack(client, "support:highest", "waves") == answer.json()
    assert answer.status_code == 400
    assert "fails with ZeroDivisionError" in answer.json()["detail"]
    assert view["chancesMissing"] == answer.json()["detail"]
    assert view["values"]
