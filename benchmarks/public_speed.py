"""The CPU time of each command and public function, on a small and on a large input.

The inputs are a newcomer's, and no other benchmark has them: a rule of thumb in NumPy, an untrained
network of an odd shape, and a variant of the game. A function is first called once untimed, so that
its times lack imports and the loading of kernels. A command's times include those.

Left out are the names that do no work: the protocols and records, `OBSERVATION_LAYOUT` and
`FreakWaveError`. So are the Inspect tasks and the Minari format, which need a venv of their own.
The rest needs the extras `dev` and `benchmark`.
"""

import argparse
import contextlib
import functools
import itertools
import json
import os
import subprocess
import sysconfig
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

import fw_agents
import fw_env
from fw_agents import text
from fw_env import Rules, State, StateArray
from measuring import markdown

FREAKWAVE = Path(sysconfig.get_path("scripts"), "freakwave")
VARIANT = Rules(cleaners=4, jet_ski=False)
GAME = "012 512 304 416 005 512 610 324 230 431 041 546"
THUMB = """
def policy(observations, masks):
    return 6 - masks[:, ::-1].argmax(axis=1)
"""
SWEEP = {"base": {"rules": {"cleaners": 2}, "steps": 4096}, "grid": {"network.width": [48]}}
fresh_names = (f"output-{number}" for number in itertools.count())


class Case(NamedTuple):
    """`work(given(size))` is timed for each of the two sizes, but `given` is not."""

    unit: str
    sizes: tuple[int, int]
    work: Callable[[Any], Any]
    given: Callable[[int], Any] = int


def each(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda items: [function(item) for item in items]


def positions(count: int) -> StateArray:
    return StateArray.initial(count, opening_moves=14, seed=1)


def states(count: int) -> list[State]:
    return list(positions(count))


def views(count: int) -> tuple[np.ndarray, np.ndarray]:
    array = positions(count)
    return array.observations(), array.masks()


def layers(width: int = 96, outputs: int = 7, seed: int = 0):
    generator = np.random.default_rng(seed)
    return [
        (generator.normal(0, 0.1, shape).astype(np.float32), np.zeros(shape[1], np.float32))
        for shape in itertools.pairwise([84, width, width, outputs])
    ]


def network(seed: int = 0, sample: bool = False):
    critic = layers(outputs=1)
    return fw_agents.NetworkPolicy(layers(seed=seed), critic=critic, sample=sample)


def saved(width: int = 96, seed: int = 0) -> str:
    return str(fw_agents.save(layers(width, seed=seed), next(fresh_names)))


def folders(count: int) -> str:
    return " ".join(saved(seed=seed) for seed in range(count))


def variants(count: int) -> list[Rules]:
    return [Rules(cleaners=2 + number) for number in range(count)]


def play_aec(env, games: int) -> None:
    for seed in range(games):
        env.reset(seed=seed)
        for agent in env.agent_iter():
            observation, _, terminated, _, _ = env.last()
            if env.render_mode:
                env.render()
            mask = observation["action_mask"]
            env.step(None if terminated else env.action_space(agent).sample(mask))


def play_parallel(games: int) -> None:
    env = fw_env.parallel_env(rules=VARIANT)
    for seed in range(games):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            actions = {side: seen["action_mask"].argmax() for side, seen in observations.items()}
            observations, *_ = env.step(actions)


def play_gymnasium(games: int) -> None:
    env = gymnasium.make("fw_env/FreakWave-v0", side="waves", opponent="thumb.py:policy")
    for seed in range(games):
        _, info = env.reset(seed=seed)
        terminated = False
        while not terminated:
            _, _, terminated, _, info = env.step(info["action_mask"].argmax())


def step_batch(size: int) -> None:
    games = fw_env.Batch(size, VARIANT, opening_moves=4)
    for _ in range(100):
        games.step(games.random_actions())


def step_sb3(size: int) -> None:
    envs = fw_agents.sb3.make_vec_env(size, side="waves", opponent="thumb.py:policy")
    envs.reset()
    for _ in range(100):
        envs.step(np.argmax(envs.env_method("action_masks"), axis=1))


@functools.cache
def sb3_model():
    from sb3_contrib import MaskablePPO

    return MaskablePPO("MlpPolicy", fw_agents.sb3.make_vec_env(1), seed=0)


def play_openspiel(games: int) -> None:
    import pyspiel

    import fw_env.adapters.openspiel  # noqa: F401 (it registers the game)

    game = pyspiel.load_game("freak_wave")
    for _ in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.observation_tensor()
            state.apply_action(state.legal_actions()[-1])


def ask_bot(view) -> None:
    import pyspiel

    bot = fw_agents.openspiel.BotPolicy(lambda _, *seat: pyspiel.make_uniform_random_bot(*seat))
    bot(*view)


def step_pgx(array: StateArray) -> None:
    import jax

    step = jax.jit(jax.vmap(fw_env.pgx.make().step))
    after = step(fw_env.pgx.from_states(array), array.masks().argmax(axis=1))
    fw_env.pgx.to_states(after)


def chat(messages) -> str:
    return "I would move the first three.\nAnswer: 1 2 3"


def replies(count: int):
    return [chat(None)] * count, list(map(str, states(count))), ["cleaners=11"] * count


def run(line: str, *words: str, typed: str = "") -> None:
    command = [FREAKWAVE, *line.split(), *words]
    subprocess.run(command, input=typed, capture_output=True, text=True, check=True)


def command(unit: str, sizes: tuple[int, int], line: str, given=int) -> Case:
    """In `line`, {0} stands for the input and {1} for a new name."""
    return Case(unit, sizes, lambda value: run(line.format(value, next(fresh_names))), given)


def serve(requests: int) -> None:
    body = json.dumps({"moves": GAME[:23], "agents": ["champion"], "analysis": True}).encode()
    with subprocess.Popen([FREAKWAVE, "serve", "--port=0"], stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().split()[1].decode() + "api/position"
            request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for _ in range(requests):
                opener.open(request).read()
        finally:
            server.terminate()


def sweep_file(seeds: int) -> str:
    Path("sweep.yaml").write_text(json.dumps({**SWEEP, "seeds": list(range(seeds))}))
    return "sweep.yaml"


def sampler(function, **options) -> Callable[[int], Any]:
    return lambda n: function(network(sample=True), rules=Rules(cleaners=n), **options)


# fmt: off
CASES = {
    "Rules": Case("variants", (1, 50_000), each(lambda n: Rules(cleaners=1 + n % 15)), range),
    "State.play": Case("moves", (1, 50_000), each(lambda s: s.play(s.legal_actions()[0])), states),
    "State.observation": Case("states", (1, 50_000), each(State.observation), states),
    "State.from_observation": Case(
        "states", (1, 10_000), each(State.from_observation), lambda n: views(n)[0]),
    "State.parse and str": Case("states", (1, 20_000), each(lambda s: State.parse(str(s))), states),
    "State.from_moves": Case("games", (1, 2000), each(State.from_moves), lambda n: [GAME] * n),
    "StateArray.initial": Case("positions", (1, 1_000_000), positions),
    "StateArray.of": Case("positions", (1, 200_000), StateArray.of, states),
    "StateArray.observations": Case("positions", (1, 500_000), StateArray.observations, positions),
    "StateArray.from_observations": Case(
        "positions", (1, 500_000), StateArray.from_observations, lambda n: views(n)[0]),
    "StateArray.expand": Case("positions", (1, 1_000_000), StateArray.expand, positions),
    "StateArray.turn_ends": Case("positions", (1, 1_000_000), StateArray.turn_ends, positions),
    "env": Case("games", (1, 500), lambda n: play_aec(fw_env.env(rules=VARIANT), n)),
    "raw_env": Case("games", (1, 500), lambda n: play_aec(fw_env.raw_env(rules=VARIANT), n)),
    "env, as text": Case("games", (1, 50), lambda n: play_aec(fw_env.env(render_mode="ansi"), n)),
    "env, as pixels": Case(
        "games", (1, 3), lambda n: play_aec(fw_env.env(render_mode="rgb_array"), n)),
    "parallel_env": Case("games", (1, 1000), play_parallel),
    "gymnasium.make": Case("games", (1, 300), play_gymnasium),
    "Batch": Case("games of 100 steps", (1, 100_000), step_batch),
    "tabular": Case("cleaners", (1, 3), lambda n: fw_env.tabular(Rules(cleaners=n, barrel=False))),
    "solve": Case(
        "cleaners", (2, 6), lambda n: fw_env.solve(Rules(cleaners=n, jet_ski=False), force=True)),
    "Oracle.value": Case("states", (1, 20_000), lambda s: each(fw_env.solve().value)(s), states),
    "Oracle.regrets": Case(
        "positions", (1, 1_000_000), lambda array: fw_env.solve().regrets(array), positions),
    "pgx, with compiling": Case("games", (1, 100_000), step_pgx, positions),
    "adapters.openspiel": Case("games", (1, 200), play_openspiel),
    "openspiel.BotPolicy": Case("positions", (1, 5000), ask_bot, views),
    "sb3.make_vec_env": Case("games of 100 steps", (1, 4096), step_sb3),
    "sb3.as_policy": Case(
        "positions", (1, 200_000), lambda v: fw_agents.sb3.as_policy(sb3_model())(*v), views),
    "save": Case(
        "units wide", (16, 2048), lambda net: fw_agents.save(net, next(fresh_names)), layers),
    "load": Case("units wide", (16, 2048), fw_agents.load, saved),
    "NetworkPolicy": Case("positions", (1, 500_000), lambda view: network()(*view), views),
    "ValuePolicy": Case(
        "positions", (1, 100_000), lambda v: fw_agents.ValuePolicy(layers(outputs=1))(*v), views),
    "MctsPolicy": Case(
        "positions", (1, 3000), lambda v: fw_agents.MctsPolicy(network())(*v), views),
    "evaluate": Case("cleaners", (2, 7), lambda n: fw_agents.evaluate(
        "thumb.py:policy", rules=Rules(cleaners=n))),
    "suite": Case("positions", (1, 9000), lambda n: fw_agents.suite("waves", size=n)),
    "match": Case("games", (1, 100_000), lambda n: fw_agents.match(
        "thumb.py:policy", "random", games=n)),
    "tournament": Case("players", (2, 12), fw_agents.tournament, lambda n: folders(n).split()),
    "attack": Case("lines", (10, 20_000), lambda n: fw_agents.attack(
        "thumb.py:policy", side="waves", width=n)),
    "best_response": Case(
        "cleaners", (1, 3), sampler(fw_agents.best_response, side="cleaners", exact=True)),
    "nash_conv": Case("cleaners", (1, 4), sampler(fw_agents.nash_conv, width=2000)),
    "policy_values": Case("cleaners", (1, 3), sampler(fw_agents.policy_values, waves="random")),
    "compare": Case("seeds", (1, 3), lambda seeds: fw_agents.compare(
        {"mine": seeds}), lambda n: folders(n).split()),
    "blunders": Case("positions", (10, 50_000), lambda n: fw_agents.blunders(
        network(), count=n, seed=n)),
    "transfer": Case("variants", (1, 5), lambda v: fw_agents.transfer(network(), v), variants),
    "train": Case("steps", (1024, 131_072), lambda n: fw_agents.train(
        rules=VARIANT, steps=n, processes=1, output=next(fresh_names))),
    "text.prompt": Case("states", (1, 10_000), each(text.prompt), states),
    "text.read": Case("replies", (1, 10_000), each(lambda s: text.read(s, chat(None))), states),
    "text.puzzles": Case("puzzles", (1, 1000), lambda n: text.puzzles(n, rules=VARIANT, seed=n)),
    "text.reward": Case("replies", (1, 10_000), lambda columns: text.reward(*columns), replies),
    "text.grade": Case("puzzles and games", (1, 100), lambda n: text.grade(
        chat, puzzles=n, games=n, seed=n)),
    "freakwave train": command(
        "steps", (1024, 131_072), "train rules.cleaners=4 steps={0} processes=1 output={1}"),
    "freakwave match": command("games", (1, 100_000), "match thumb.py:policy random --games {0}"),
    "freakwave eval": command(
        "cleaners", (2, 11), "eval thumb.py:policy --rule cleaners={0} --html {1}.html"),
    "freakwave transfer": command(
        "variants", (1, 5), "transfer thumb.py:policy {0}",
        lambda n: " ".join(f"cleaners={rules.cleaners}" for rules in variants(n))),
    "freakwave attack": command("lines", (10, 20_000), "attack thumb.py:policy --width {0}"),
    "freakwave best-response": command(
        "cleaners", (2, 7), "best-response thumb.py:policy --side waves --rule cleaners={0}"),
    "freakwave nash-conv": command(
        "cleaners", (2, 7), "nash-conv thumb.py:policy --exact --rule cleaners={0}"),
    "freakwave tournament": command("players", (2, 12), "tournament {0}", folders),
    "freakwave compare": command("policies", (1, 3), "compare {0} --workers 1", folders),
    "freakwave serve": Case("requests", (1, 200), serve),
    "freakwave play": Case("hints", (1, 2000), lambda n: run("play", typed="hint\n" * n)),
    "freakwave replay": Case("turns", (1, 12), lambda n: run("replay", GAME[: 4 * n])),
    "freakwave replay --gif": Case("turns", (1, 12), lambda n: run(
        f"replay --gif {next(fresh_names)}.gif", GAME[: 4 * n])),
    "freakwave solve": command(
        "cleaners", (2, 6), "solve --force --rule cleaners={0},jet_ski=false"),
    "freakwave sweep": command("trials", (1, 3), "sweep {0} --workers 1 --output {1}", sweep_file),
    "freakwave dataset": command(
        "rows", (10, 500_000), "dataset {1} --cleaners thumb.py:policy --rows {0}"),
    "freakwave export": command("units wide", (16, 2048), "export {0} {1}.onnx --side both", saved),
}
# fmt: on


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def milliseconds(case: Case, size: int) -> str:
    given = case.given(size)
    started = cpu_seconds()
    case.work(given)
    return f"{1000 * (cpu_seconds() - started):,.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(CASES)}")
    names = parser.parse_args().names or CASES
    if unknown := set(names) - CASES.keys():
        parser.error(f"no case is named {min(unknown)!r}")
    print(markdown(["name", "input", "small", "CPU ms", "large", "CPU ms"], []), end="")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("thumb.py").write_text(THUMB)
        for name in names:
            case = CASES[name]
            if not name.startswith("freakwave"):
                milliseconds(case, case.sizes[0])
            cells = [f"{size:,} | {milliseconds(case, size)}" for size in case.sizes]
            print(f"| {name} | {case.unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
