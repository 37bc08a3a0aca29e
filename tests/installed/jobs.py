"""What each extra is for, done as a user would do it. Each job gets a `Venv` with that extra."""

import json
import re
import shutil
import subprocess
import urllib.request

import yaml

from support import ROOT
from tiny import TINY, TINY_WORDS

SMALL = ("--rule", "cleaners=3")
TINY_GRPO = (
    *("--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--no-bf16", "--steps", 1),
    *("--generations", 2, "--max-tokens", 4, "--test-puzzles", 1),
)


def core(venv):
    assert "torch" not in venv.run("pip", "list")
    assert 'pip install ".[train]"' in venv.run("freakwave", "train", status=1)
    assert "saves 5 of 11" in venv.run("freakwave", "solve")
    assert "Round 2" in venv.run("freakwave", "play", typed="0\n0\n0\nquit\n")
    code = "from fw_agents import text; print(text.grade(lambda _: '', puzzles=2).unreadable.mean)"
    assert venv.python(code) == "1.0"
    champion, expert = (
        venv.json("eval", name, "--games", 100, "--width", 100)["sides"]
        for name in ("champion", "expert")
    )
    assert venv.json("match", "champion", "master", "--games", 1)["saved"]["mean"] == 5
    for side in ("cleaners", "waves"):
        assert champion[side]["results"]["perfect"]["saved"]["mean"] == 5
        assert expert[side]["suite"]["overall"]["rate"]["mean"] < 0.03


def window(venv):
    code = """
import fw_env, pygame
env = fw_env.env(render_mode="human")
env.reset(seed=0)
env.step(0)
print(pygame.display.get_init())
"""
    assert venv.python(code) == "True"


def web(venv):
    with subprocess.Popen(
        venv.command("freakwave", "serve", "--port", 0),
        cwd=venv.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=venv.environment,
    ) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            address = next(filter(None, found))[0]
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            page = fetch(address).read().decode()
            assets = re.findall(r'(?:src|href)="/?([\w/.-]+\.(?:js|css))"', page)
            assert assets
            assert all(fetch(f"{address}/{asset}").read() for asset in assets)
        finally:
            server.terminate()


def parquet(venv):
    venv.run("freakwave", "dataset", "rows", "--rows", 500, "--test-fraction", 0, *SMALL)
    code = "import pyarrow.parquet as pq; print(len(pq.read_table('rows/train.parquet')))"
    assert venv.python(code) == "500"


def onnx(venv):
    venv.run("freakwave", "export", "champion", "waves.onnx", "--side", "waves")
    exported, original = (
        venv.json("match", "random", waves, "--games", 50)["saved"]
        for waves in ("waves.onnx", "champion")
    )
    assert exported == original


def plots(venv):
    venv.run("freakwave", "eval", "lookahead", "--games", 20, "--html", "report.html", *SMALL)
    assert "<svg" in (venv.folder / "report.html").read_text()


def openspiel(venv):
    played = venv.json("match", "openspiel-mcts:simulations=5", "random", "--games", 2, *SMALL)
    assert played["games"] == 2


def pgx(venv):
    code = """
import jax, fw_env.pgx
env = fw_env.pgx.make()
state = jax.jit(env.step)(env.init(jax.random.key(0)), 0)
print(fw_env.pgx.to_states(state)[0] == fw_env.State.from_moves("0"))
"""
    assert venv.python(code) == "True"


def mctx(venv):
    shutil.copy(ROOT / "examples" / "pgx_alphazero.py", venv.folder)
    code = """
import fw_agents, pgx_alphazero
print(fw_agents.match(pgx_alphazero.train(iterations=1), "random", games=5).games)
"""
    assert venv.python(code) == "5"


def train(venv):
    venv.run("freakwave", "train", *TINY_WORDS, "output=run")
    result = json.loads((venv.folder / "run" / "result.json").read_text())
    assert set(result["grades"]["sides"]) == {"cleaners", "waves"}
    assert (venv.folder / "run" / "curves.png").exists()


def sweep(venv):
    plan = {"base": {**TINY, "side": "waves"}, "seeds": [0, 1]}
    (venv.folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    venv.run("freakwave", "sweep", "plan.yaml", "--workers", 1)
    assert len(list(venv.folder.glob("sweeps/plan/trials/*/result.json"))) == 2
    assert (venv.folder / "sweeps" / "plan" / "summary.png").exists()


def minari(venv):
    venv.run("freakwave", "dataset", "games-v0", "--format", "minari", "--episodes", 3, *SMALL)
    assert venv.python("import minari; print(len(minari.MinariDataset('games-v0/data')))") == "3"


def inspect(venv):
    shutil.copy(ROOT / "tests" / "integrations" / "mock_models.py", venv.folder)
    code = """
import mock_models
for task in ("fw_agents/puzzles", "fw_agents/games"):
    log = mock_models.run(task, lambda messages: "No idea.", size=2, rules="cleaners=3")
    assert log.eval.task == task
print(mock_models.means(log)["unreadable"])
"""
    assert venv.python(code) == "1.0"


def trl(venv):
    shutil.copy(ROOT / "examples" / "trl_grpo.py", venv.folder)
    venv.run("python", "trl_grpo.py", *TINY_GRPO)
    assert json.loads((venv.folder / "runs" / "grpo" / "after.json").read_text())["puzzles"] == 1


def torchrl(venv):
    shutil.copy(ROOT / "examples" / "torchrl_ppo.py", venv.folder)
    venv.python("import torchrl_ppo; torchrl_ppo.train(batches=1)")
    assert venv.json("match", "torchrl_ppo:policy", "random", "--games", 5)["games"] == 5


def tianshou(venv):
    shutil.copy(ROOT / "examples" / "tianshou_dqn.py", venv.folder)
    venv.python("import tianshou_dqn; tianshou_dqn.train(steps=2048)")
    assert venv.json("match", "tianshou_dqn:policy", "random", "--games", 5)["games"] == 5


def rllib(venv):
    """Only the example's imports: tests/integrations runs it, with a guard against starting Ray."""
    shutil.copy(ROOT / "examples" / "rllib_ppo.py", venv.folder)
    assert venv.python("import rllib_ppo, ray; print(ray.is_initialized())") == "False"
