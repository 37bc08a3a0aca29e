"""What the page is told. `tests/browser` checks what it makes of that."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import fw_agents
from fw_agents import save
from fw_agents.cli.playing import offered_players
from fw_agents.loading import SHIPPED
from fw_agents.playing.lines import Line
from fw_env import Rules, State, solve
from networks import random_layers
from support import inputs_for, lowest, minimax


def post(client, route, **body):
    return client.post(f"/api/{route}", json=body).raise_for_status().json()


def opinion(client, agent, moves=""):
    return post(client, "position", moves=moves, agents=[agent], analysis=True)["opinions"][0]


def attack(client, agent, side):
    while True:
        answer = client.post("/api/attack", json={"agent": agent, "side": side}).json()
        if "searching" not in answer:
            return answer


def test_analysis_gives_exact_values_beside_the_agents_probabilities(client, small_oracle):
    state = State.from_moves("001", small_oracle.rules)
    view = post(client, "position", moves="001", agents=["lookahead", "perfect"], analysis=True)
    expected = fw_agents.load("lookahead", rules=state.rules).probabilities(*inputs_for([state]))
    values = small_oracle.action_values(state)
    best = [action for action in values if values[action] == small_oracle.value(state)]
    assert {c["action"]: c["value"] for c in view["choices"]} == values
    assert [c["action"] for c in view["choices"] if c["best"]] == best
    assert list(view["opinions"][0]["probabilities"].values()) == pytest.approx(expected[0, 1:])
    assert (view["opinions"][1]["choices"], view["opinions"][1]["samples"]) == (best, True)


def test_each_move_of_a_tree_gets_its_values(client, small_oracle):
    found = post(client, "tree", moves="001456011", branches="4-12,1-12", analysis=True)["branches"]
    for moves, (kept, line) in zip(
        found, [(0, "001456011"), (4, "001412"), (1, "012")], strict=True
    ):
        states = Line.of(State.initial(small_oracle.rules), line).states[kept:]
        values = [small_oracle.value(state) for state in states]
        assert [move["values"] for move in moves] == [list(pair) for pair in pairwise(values)]
        assert [move["side"] for move in moves] == [state.to_move for state in states[:-1]]
    assert any(len(set(move["values"])) == 2 for move in found[0])


def test_without_analysis_nothing_is_given_away(client):
    view = post(client, "position", moves="001", agents=["perfect"])
    assert (view["value"], view["opinions"]) == (None, [])
    assert {(c["value"], c["best"]) for c in view["choices"]} == {(None, False)}
    assert post(client, "tree", moves="0")["branches"][0][0]["values"] == []


def test_a_plain_function_shows_its_move_and_no_probabilities(client):
    found = opinion(client, "support:lowest", "0")
    assert (found["choices"], found["probabilities"], found["estimate"]) == ([0], {}, None)


def test_a_search_shows_its_networks_priors_and_value_and_can_be_attacked(serving, small_oracle):
    spec, rules = "baseline-alphazero:simulations=8", small_oracle.rules
    search = fw_agents.load(spec, rules=rules, allow_other_rules=True)
    with serving(rules, spec, allow_other_rules=True) as client:
        move = search(*inputs_for([State.from_moves("012", rules)])).tolist()
        network = opinion(client, "baseline-alphazero", "012")
        assert len(network["probabilities"]) == 6 and network["estimate"]
        assert opinion(client, spec, "012") == network | {"name": spec, "choices": move}
        game = Line.of(State.initial(rules), attack(client, spec, "waves")["line"])
    assert game.end.saved == fw_agents.attack(search, side="waves", exact=True).saved


@pytest.mark.parametrize("reward", ["score", "win"])
def test_an_exact_estimate_shows_as_the_exact_value(serving, small_oracle, monkeypatch, reward):
    def knowing(observations, masks):
        return lowest(observations, masks)

    knowing.reward = reward
    knowing.state_values = lambda observations: small_oracle.returns(observations, reward=reward)
    monkeypatch.setattr("support.highest", knowing)
    line = Line.of(State.initial(small_oracle.rules), "001 213 0")
    assert line.end.swallowed
    with serving(small_oracle.rules, "support:highest") as client:
        for at, state in enumerate(line.states):
            estimate = opinion(client, "support:highest", line.digits[:at])["estimate"]
            saved = small_oracle.value(state)
            wins = 1 if (saved >= 2) == (state.to_move == "cleaners") else -1
            expected = {"value": saved} if reward == "score" else {"value": wins, "exact": wins}
            assert estimate == {"reward": reward, **expected}
    knowing.state_values = lambda observations: [float("nan")]
    with serving(small_oracle.rules, "support:highest") as client:
        assert "state values are NaN" in opinion(client, "support:highest")["problem"]


def test_agents_differ_where_they_share_no_first_choice(serving, small_oracle):
    def found(other, at, forward=True):
        body = {"moves": "012246", "agents": ["support:lowest", other]}
        return post(client, "difference", **body, at=at, forward=forward)["at"]

    with serving(small_oracle.rules, "support:lowest", "support:highest") as client:
        assert [found("support:highest", at) for at in (0, 1, 2, 7)] == [1, 1, 2, None]
        assert [found("support:highest", at, False) for at in (1, 4)] == [None, 3]
        assert found("random", 0) is None


def test_a_position_that_cannot_arise_can_be_played_without_values(client):
    start = "0/0/0/0/0/0/3 frfrfr c1 - 1 0 0"
    view = post(client, "position", start=start, analysis=True, agents=["perfect"])
    assert [choice["action"] for choice in view["choices"]] == [6]
    assert "cannot arise" in view["valuesMissing"]


@pytest.mark.parametrize("text", ["", ",", " . ", "[]", '""'])
def test_a_text_without_moves_is_no_game(client, text):
    assert "holds no moves" in client.post("/api/open", json={"text": text}).json()["detail"]


@pytest.mark.parametrize("side", ["cleaners", "waves"])
def test_an_attack_opens_the_worst_game_at_its_first_blunder(serving, side):
    rules = Rules(cleaners=2)
    oracle = solve(rules)
    with serving(rules, "support:lowest", width=100_000) as client:
        found = attack(client, "support:lowest", side)
        sampling = attack(client, "random", side)["note"]
    assert f"most likely move: exactly {0 if side == 'cleaners' else 2}." in sampling
    assert "worse" not in sampling
    game = Line.of(State.initial(rules), found["line"])
    blunders = [
        at
        for at, state in enumerate(game.states[:-1])
        if state.to_move == side and oracle.value(state) != oracle.value(game.states[at + 1])
    ]
    assert game.end.saved == minimax(rules, side, lowest)(game.start)
    assert found["at"] == blunders[0]
    assert f"worst case: exactly {game.end.saved}." in found["note"]
    assert "bound" not in found["note"]
    assert "do not depend on the batch was only spot-checked" in found["note"]


def test_a_bound_is_worded_as_a_bound_unless_the_agent_is_perfect(serving, oracle):
    with serving(oracle.rules, "perfect:error_rate=0.1", width=1) as client:
        note = attack(client, "perfect:error_rate=0.1", "waves")["note"]
        perfect = attack(client, "perfect", "waves")["note"]
    assert "it may do worse" in note
    assert "no blunder there. Saved in the worst case of its most likely move: at least 5." in note
    assert "This is a bound" in note
    assert perfect.endswith("no blunder there. It plays perfectly, so no game is worse.")


def test_a_saved_agent_is_offered_for_its_own_side(serving, small_oracle, tmp_path):
    save(random_layers(0), tmp_path / "mine", rules=small_oracle.rules, side="waves")
    name = str(tmp_path / "mine")
    with serving(small_oracle.rules, name) as client:
        agents = client.get("/api/setup").json()["agents"]
        refusal = client.post("/api/reply", json={"agent": name}).json()
    assert agents[0] == {"name": name, "sides": ["waves"], "waitsFor": None}
    assert [agent["name"] for agent in agents[1:]] == ["lookahead", "random", "perfect"]
    assert refusal["detail"].endswith("does not play the cleaners")
    with serving(small_oracle.rules, name, allow_other_rules=True) as client:
        assert client.post("/api/reply", json={"agent": name}).json() == {"action": 0}


def test_the_server_takes_the_rules_that_an_agent_declares(small_oracle, tmp_path, capsys):
    name = str(save(random_layers(0), tmp_path / "mine", rules=small_oracle.rules))
    players, rules = offered_players(["perfect", name], None, allow_other_rules=False, trust=False)
    assert rules == small_oracle.rules == players["lookahead"].policy.rules
    assert list(players) == ["perfect", name, "lookahead", "random"]
    (left_out,) = [line for line in capsys.readouterr().err.splitlines() if "offered" in line]
    assert all(word in left_out for word in (*SHIPPED, "--allow-other-rules"))


def test_one_tabs_requests_do_not_change_anothers_replies(client):
    def replies(moves):
        return {post(client, "reply", moves=moves, agent="random")["action"] for _ in range(6)}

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
            assert post(client, "attack", **order)["searching"]
            assert client.post("/api/reply", json={"agent": "perfect"}).json() == {"action": 0}
        finally:
            may_answer.set()
        assert "found for support:highest" in attack(client, **order)["note"]


def test_an_attack_goes_on_only_while_a_tab_asks_about_it(serving, small_oracle, monkeypatch):
    def endless(player, *, progress, **settings):
        try:
            while True:
                progress("Attacking", 1, 4)
                time.sleep(0.01)
        finally:
            has_stopped.set()

    has_stopped, order = threading.Event(), {"agent": "support:lowest", "side": "waves"}
    with serving(small_oracle.rules, "support:lowest") as client:
        with monkeypatch.context() as patch:
            patch.setattr("fw_agents.web.agents.attack", endless)
            patch.setattr("fw_agents.web.jobs._ABANDONED_AFTER_SECONDS", 3600)
            while not (progress := post(client, "attack", **order)["progress"]):
                pass
            assert progress == 0.25
            assert post(client, "attack", agent="random", side="waves")["progress"] is None
            assert not has_stopped.is_set()
        assert has_stopped.wait(300)
        assert "found for support:lowest" in attack(client, **order)["note"]


def test_an_agents_fault_is_reported(serving, small_oracle, monkeypatch):
    monkeypatch.setattr("support.highest", lambda observations, masks: 1 / 0)
    with serving(small_oracle.rules, "support:highest") as client:
        answer = client.post("/api/reply", json={"agent": "support:highest"})
        view = post(client, "position", agents=["support:highest", "random"], analysis=True)
        assert attack(client, "support:highest", "waves") == answer.json()
    assert answer.status_code == 400
    assert "fails with ZeroDivisionError" in answer.json()["detail"]
    assert view["opinions"][0]["problem"] == answer.json()["detail"]
    assert view["opinions"][1]["choices"] == [0]
    assert view["value"] == small_oracle.value(State.initial(small_oracle.rules))
