"""The pages' longer recipes, typed into a shell."""

import csv
import json
import os
import shlex
import subprocess
import sys
import sysconfig

from fw_agents.config.loading import flattened, load_config
from support import ROOT, blocks


def shell(script, folder):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    subprocess.run(
        ["bash", "-ec", script], cwd=folder, env={**os.environ, "PATH": path}, check=True
    )


def test_a_method_of_ones_own_learns(tmp_path):
    page = ROOT / "docs" / "own-method.md"
    (code,), (script,) = blocks(page, "python"), blocks(page, "sh")
    (tmp_path / "my_method.py").write_text(code)
    shell(script, tmp_path)
    grades = json.loads((tmp_path / "runs" / "mine" / "result.json").read_text())["grades"]
    cleaners, waves = (s["results"]["random"]["saved"]["mean"] for s in grades["sides"].values())
    # Untrained, the cleaners save 2.8 and the waves let 2.4 through.
    assert cleaners > 3.1
    assert waves < 2.2
    assert (tmp_path / "report.html").exists()


def test_the_recipe_for_a_report_trains_and_grades_as_the_benchmark_does(tmp_path):
    script = blocks(ROOT / "docs" / "reporting.md", "sh")[0]
    for large, small in [("0 1 2 3 4", "0"), ("=7 cpu_seconds=60", "=2 cpu_seconds=0.1")]:
        assert large in script
        script = script.replace(large, small)
    benchmark = shlex.join([sys.executable, str(ROOT / "benchmarks" / "methods.py")])
    shell(f"{script}\n{benchmark} ours --seeds 1 --cleaners 2 --cpu-seconds 0.1", tmp_path)

    def ppo(folder, rows):
        config = flattened(load_config(tmp_path / folder / "ppo-0" / "config.yaml"))
        found = csv.DictReader((tmp_path / rows).read_text().splitlines())
        last = [row for row in found if "ppo-0" in row["run"] and not row["snapshot"]]
        return config, {row["plays"] for row in last if row["nash_conv"]}

    config, ways = ppo("runs", "rows.csv")
    our_config, our_ways = ppo("ours", "ours/methods.csv")
    assert ways == our_ways == {"most likely move", "sampling"}
    different = {key for key in config if config[key] != our_config[key]}
    assert different == {"snapshot_steps", "monitor.games", "monitor.width"}  # These only watch.
    assert (tmp_path / "ours" / "methods.png").exists()
