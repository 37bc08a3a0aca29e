import operator
import pickle
import re
from typing import Literal
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgx.experimental import auto_reset

import fw_env
from fw_env import Batch, Rules, State, StateArray
from fw_env.pgx import from_states, make, to_states
from support import ROOT, RULE_OPTIONS, actions_of, random_game, run_python, seeds, vectors

REWARDS = ("score", "win")
STEP = jax.jit(jax.vmap(make(reward="score").step))


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def random_action(key, mask):
    return jax.random.categorical(key, jnp.where(mask, 0, -jnp.inf))


def assert_shows(state, batch):
    """Every figure is equal to the last bit. Only a finished game's mask differs, by contract."""
    assert np.array_equal(state.observation, batch.observations)
    assert np.array_equal(state.legal_action_mask, batch.masks | batch.terminated[:, None])
    assert np.array_equal(state.rewards, batch.rewards)
    assert np.array_equal(state.terminated, batch.terminated)
    assert np.array_equal(state.current_player, batch.to_move)
    assert not np.any(state.truncated)


def play_beside_a_batch(rules, size, actions_for):
    """Plays whole games under both rewards. Returns their ends, and the number of moves."""
    envs = [make(reward=reward, rules=rules) for reward in REWARDS]
    batches = [Batch(size, rules, reward=reward, autoreset=False) for reward in REWARDS]

    @jax.jit
    def step(states, actions):
        return [jax.vmap(env.step)(s, actions) for env, s in zip(envs, states, strict=True)]

    states, moves, ply = [jax.jit(jax.vmap(envs[0].init))(keys(size))] * 2, 0, 0
    while True:
        for state, batch in zip(states, batches, strict=True):
            assert_shows(state, batch)
        if batches[0].terminated.all():
            return to_states(states[0], rules), moves
        moves += np.count_nonzero(~batches[0].terminated)
        actions = actions_for(batches[0], ply)
        states, ply = step(states, actions), ply + 1
        for batch in batches:
            batch.step(actions)


QUICK_OPTIONS = (0, 6, 11, 12)  # They have both values of each rule option.


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(number, marks=() if number in QUICK_OPTIONS else pytest.mark.slow)
        for number in range(len(RULE_OPTIONS))
    ],
)
def test_a_million_random_moves_agree_with_the_engine(number):
    cleaners = number % 15 + 1
    rules = Rules(cleaners=cleaners, **RULE_OPTIONS[number])
    _, moves = play_beside_a_batch(rules, 8000 // cleaners, lambda batch, _: batch.random_actions())
    assert moves > 1_000_000 / len(RULE_OPTIONS)


@pytest.mark.parametrize(
    "rules", list(dict.fromkeys(Rules(**game["rules"]) for game in vectors("games.jsonl"))), ids=str
)
def test_the_game_vectors_agree_with_the_engine(rules):
    games = [game for game in vectors("games.jsonl") if Rules(**game["rules"]) == rules]
    records = np.array([(actions_of(game["moves"]) + [0] * 342)[:342] for game in games])
    ends, _ = play_beside_a_batch(rules, len(games), lambda _, ply: records[:, ply])
    assert ends.saved.tolist() == [game["saved"] for game in games]
    assert ends.swallowed.tolist() == [game["swallowed"] for game in games]


def test_the_fullest_boards_and_the_last_rounds_agree_with_the_engine():
    def spare_everyone(batch, _):
        moves = batch.state_array().expand()
        cost = moves.states.swallowed + np.random.default_rng(0).random(len(moves.states))
        costs = np.full(batch.masks.shape, np.inf)
        costs[moves.parents, moves.actions] = cost
        return costs.argmin(axis=1)

    ends, _ = play_beside_a_batch(Rules(cleaners=15), 64, spare_everyone)
    assert ends.saved.max() == 15
    assert ends.round.max() > 50


def test_pgx_s_own_checks_pass(monkeypatch):
    # It knows only Pgx's ids, and its random player fails on one game of any kind under JAX 0.10.
    monkeypatch.setattr("pgx._src.api_test.EnvId", Literal["freak_wave"])
    monkeypatch.setattr("pgx._src.api_test.act_randomly", jax.jit(random_action))
    env = make()
    assert isinstance(env, pgx.Env)
    assert (env.num_actions, env.num_players, env.observation_shape) == (7, 2, (84,))
    pgx.api_test(env, 2, use_key=False)


@pytest.mark.parametrize("reward", REWARDS)
def test_an_illegal_action_ends_the_game_and_never_pays_better_than_legal_play(reward):
    env = make(reward=reward, cleaners=4)
    positions = [state for seed in range(20) for state in random_game(env.rules, seed)[:-1]]
    cases = [
        (state, action)
        for state in positions
        for action in (*range(-8, 9), 32, 33, 2**31 - 1, -(2**31))
        if action not in state.legal_actions()
    ]
    before = StateArray.of(state for state, _ in cases)
    step = jax.jit(jax.vmap(env.step))
    after = jax.device_get(step(from_states(before), np.array([action for _, action in cases])))
    assert after.terminated.all()
    assert after.legal_action_mask.all()
    assert to_states(after) == before
    paid = after.rewards[np.arange(len(before)), before.to_move]
    assert np.all(paid <= (-1 if reward == "win" else -before.counts.sum(axis=1)))
    assert not after.rewards.sum(axis=1).any()
    later = step(after, before.masks().argmax(axis=1))
    assert later.terminated.all()
    assert not later.rewards.any()
    assert to_states(later) == before


@pytest.mark.parametrize("action", [0, 6, 7, -1])
def test_a_finished_game_ignores_any_action(action):
    ends = StateArray.of(random_game(Rules(), seed)[-1] for seed in range(8))
    after = STEP(from_states(ends), jnp.full(8, action))
    assert after.terminated.all()
    assert after.legal_action_mask.all()
    assert not after.rewards.any()
    assert to_states(after) == ends


def random_play(env, key, size, length):
    """Each step's state and action, under `auto_reset`, `vmap` and `scan`."""

    def one_seat(key):
        def move(state, key):
            action = random_action(key, state.legal_action_mask)
            state = auto_reset(env.step, env.init)(state, action, key)
            return state, (state, action)

        return jax.lax.scan(move, env.init(key), jax.random.split(key, length))[1]

    return jax.jit(jax.vmap(one_seat, out_axes=1))(jax.random.split(key, size))


def test_auto_reset_plays_on_as_a_batch_does():
    env = make(reward="score", cleaners=3)
    states, actions = jax.device_get(random_play(env, jax.random.key(0), 16, 200))
    assert {leaf.dtype.name for leaf in jax.tree.leaves(states)} == {"bool", "int32", "float32"}
    assert states.terminated.sum(axis=0).min() >= 2
    batch, positions = Batch(16, env.rules), []
    for step, action in enumerate(actions):
        batch.step(action)
        positions.append(batch.state_array())
        assert np.array_equal(states.legal_action_mask[step], batch.masks)
        assert np.array_equal(states.rewards[step], batch.rewards)
        assert np.array_equal(states.terminated[step], batch.terminated)
    assert to_states(states) == StateArray.concatenate(positions)


def test_it_also_plays_with_64_bit_types():
    with jax.enable_x64():
        env = make(cleaners=2, opening_moves=2)
        states, _ = random_play(env, jax.random.key(0), 4, 60)
        assert states.terminated.any()
        assert states.observation.dtype == states.rewards.dtype == np.float32
        assert not to_states(states).is_over.any()


@pytest.mark.slow
def test_two_devices_play_the_same_games_as_one():
    code = """
import jax, numpy as np, fw_env.pgx
env = fw_env.pgx.make(reward="score", opening_moves=4)

def game(key):
    def move(state, key):
        state = env.step(state, jax.random.categorical(key, jax.numpy.log(state.legal_action_mask)))
        return state, (state.observation, state.rewards)
    return jax.lax.scan(move, env.init(key), jax.random.split(key, 252))

play, keys = jax.vmap(game), jax.random.split(jax.random.PRNGKey(0), 8)
alone = jax.jit(play)(keys)
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("games",)), jax.P("games"))
sharded = jax.jit(play)(jax.device_put(keys, rows))
mapped = jax.pmap(play)(keys.reshape(2, 4, 2))
specs = dict(mesh=rows.mesh, in_specs=rows.spec, out_specs=rows.spec)
manual = jax.jit(jax.shard_map(play, **specs, check_vma=False))(keys)
assert alone[0].terminated.all() and len(set(fw_env.pgx.to_states(alone[0]))) > 1
for other in (sharded, mapped, manual):
    assert fw_env.pgx.to_states(other[0]) == fw_env.pgx.to_states(alone[0])
    for a, b in zip(jax.tree.leaves(alone), jax.tree.leaves(other)):
        assert np.array_equal(a, np.reshape(b, a.shape))
print([len(games[0].observation.devices()) for games in (alone, sharded, mapped, manual)])
"""
    assert run_python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2") == "[1, 2, 2, 2]\n"


def test_openings_are_drawn_under_shard_map():
    init, games = jax.vmap(make(opening_moves=4).init), jax.P("games")
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("games",))
    mapped = jax.shard_map(init, mesh=mesh, in_specs=games, out_specs=games)
    assert to_states(jax.jit(mapped)(keys(8))) == to_states(jax.jit(init)(keys(8)))


@pytest.mark.parametrize("env", [make(), pgx.make("connect_four")], ids=lambda env: env.id)
def test_the_documented_limits_on_sharding_are_pgx_s_own(env):
    def play(key):
        state = env.init(key)
        return auto_reset(env.step, env.init)(
            state, random_action(key, state.legal_action_mask), key
        )

    games = jax.P("games")
    mesh = jax.make_mesh((1,), ("games",), (jax.sharding.AxisType.Auto,))
    with pytest.raises(TypeError, match="cond branches must have equal output types"):
        jax.jit(jax.shard_map(jax.vmap(play), mesh=mesh, in_specs=games, out_specs=games))(keys(2))
    mesh = jax.make_mesh((1,), ("games",), (jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh), pytest.raises(Exception, match="out_sharding"):
        jax.jit(jax.vmap(play))(jax.device_put(keys(2), games))


def test_openings_are_those_of_a_batch():
    """With one cleaner, many openings of this length end the game and are drawn again."""
    env, size = make(cleaners=1, opening_moves=7), 20_000
    init = jax.jit(jax.vmap(env.init))
    ours = to_states(init(keys(size)))
    assert ours == to_states(init(keys(size)))
    theirs = StateArray.initial(size, env.rules, opening_moves=7)
    assert set(ours) == set(theirs)
    for code in np.unique(theirs.codes):
        assert np.mean(ours.codes == code) == pytest.approx(np.mean(theirs.codes == code), abs=0.01)


@settings(max_examples=25)
@given(seeds, st.sampled_from([np.int8, np.uint8, np.int64]))
def test_games_go_on_from_our_positions(seed, dtype):
    game = StateArray.of(random_game(Rules(), seed))
    states = game[np.linspace(0, len(game) - 1, 256).astype(int)]
    state = from_states(states)
    assert to_states(state, states.rules) == states
    assert np.array_equal(state.terminated, states.is_over)
    assert np.array_equal(state.legal_action_mask, states.masks() | states.is_over[:, None])
    actions = (states.masks() * np.random.default_rng(seed).uniform(1, 2, (256, 7))).argmax(axis=1)
    assert to_states(STEP(state, actions.astype(dtype))) == states.play(actions)


def test_the_oracle_labels_jax_positions(oracle):
    known = vectors("values.jsonl")
    state = from_states(StateArray.of(State.from_moves(each["moves"]) for each in known))
    assert oracle.values(to_states(state)).tolist() == [each["value"] for each in known]


def test_no_positions_and_one_position_convert():
    assert len(to_states(from_states(StateArray.initial(0)))) == 0
    assert list(to_states(make().init(jax.random.key(0)))) == [State.initial()]


def test_environments_and_states_pickle():
    env = make(cleaners=2)
    env, state = pickle.loads(pickle.dumps((env, env.init(jax.random.key(0)))))
    assert to_states(jax.jit(env.step)(state, 0))[0] == State.from_moves("0", Rules(cleaners=2))


def test_a_state_draws_each_of_its_games(tmp_path):
    states = StateArray.of(random_game(Rules(), 0)[:5])
    state = from_states(states)
    state.save_svg(tmp_path / "games.svg", scale=2)
    picture = ElementTree.parse(tmp_path / "games.svg").getroot()
    assert (len(picture), picture.get("width")) == (5, "1536")
    assert all(position._repr_svg_() in state._repr_html_() for position in states)


def boards_in(picture):
    """The attributes of each board's shapes."""
    boards = picture.iterfind(".//{http://www.w3.org/2000/svg}svg[@role='img']")
    return [[element.attrib for element in board.iter()] for board in boards]


def test_pgx_s_own_functions_draw_our_games_and_still_its_own(tmp_path, monkeypatch):
    states, file = StateArray.of(random_game(Rules(), 0)[:5]), tmp_path / "games.svg"
    state = from_states(states)
    expected = boards_in(ElementTree.fromstring(state.to_svg()))
    assert len(expected) == 5 and expected[0] != expected[1]
    pgx.save_svg(state, file, scale=2)
    picture = ElementTree.parse(file).getroot()
    assert (boards_in(picture), float(picture.get("width"))) == (expected, 1536)

    monkeypatch.setattr("pgx._src.visualizer.global_config.scale", 0.5)
    frames = [jax.tree.map(operator.itemgetter(row), state) for row in range(5)]
    pgx.save_svg_animation(frames, file, frame_duration_seconds=2)
    picture = ElementTree.parse(file).getroot()
    drawn = [boards_in(frame) for frame in picture.iterfind("*[@class='frame']")]
    assert drawn == [[board] for board in expected]
    assert "animation:10s" in file.read_text()
    assert (float(picture.get("width")), float(picture.get("height"))) == (384, 240)
    assert ElementTree.fromstring(state.to_svg()).get("width") == "384"

    pgx.save_svg(pgx.make("tic_tac_toe").init(jax.random.key(0)), file)
    assert "<line" in file.read_text()


@pytest.mark.parametrize(
    ("size", "boards", "end"),
    [(0, 0, "No games</p>"), (64, 64, "</svg>"), (2000, 64, "The first 64 of 2,000 games</p>")],
)
def test_a_batch_of_any_size_shows_in_a_notebook(size, boards, end):
    html = from_states(StateArray.initial(size))._repr_html_()
    assert html.count('role="img"') == boards
    assert html.endswith(end)


def test_a_file_holds_more_games_than_a_notebook_shows(tmp_path):
    pgx.save_svg(from_states(StateArray.initial(128)), tmp_path / "games.svg")
    assert len(boards_in(ElementTree.parse(tmp_path / "games.svg"))) == 128


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make(cleaner=3), "did you mean 'cleaners'"),
        (lambda: make(cleaners=16), "from 1 to 15"),
        (lambda: make(reward="wins"), "did you mean 'win'"),
        (lambda: make(cleaners=1, opening_moves=100), "too many"),
        (lambda: from_states([State.initial()]), "expected a fw_env.StateArray"),
        (lambda: to_states(StateArray.initial(1)), "expected a state of fw_env.pgx"),
        (lambda: to_states(from_states(StateArray.initial(1)), Rules(cleaners=2)), "cleaners=2"),
        (
            lambda: STEP(from_states(StateArray.initial(1, Rules(barrel=False))), np.int32([0])),
            "barrel",
        ),
        (lambda: from_states(StateArray.initial(1025)).to_svg(), "1 to 1,024 games"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fw_env.FreakWaveError, match=message):
        call()


def test_a_missing_extra_is_named():
    code = """
import sys
sys.modules["pgx"] = None
try:
    import fw_env.pgx
except ImportError as error:
    print(error)
"""
    assert 'pip install ".[pgx]"' in run_python(code)


def test_the_samples_in_the_docs_run():
    page, names = (ROOT / "docs" / "jax.md").read_text(), {}
    for sample in re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        exec(sample, names)
    assert names["ended"].any(axis=0).all()
    assert len(to_states(names["state"])) == len(names["lost"]) > 0
