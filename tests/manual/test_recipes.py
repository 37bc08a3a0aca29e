"""The pages' longer recipes, typed into a shell."""

import json
import os
import subprocess
import sysconfig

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


def test_the_recipe_for_a_report_runs_on_a_small_beach(tmp_path):
    script = blocks(ROOT / "docs" / "reporting.md", "sh")[0]
    for large, small in [
        ("0 1 2 3 4", "1"),
        ("cpu_seconds=60", "cpu_seconds=1 rules.cleaners=2"),
    ]:
        assert large in script
        script = script.replace(large, small)
    shell(script, tmp_path)
    assert json.loads((tmp_path / "ppo-1.json").read_text())["sides"]["waves"]["suite_sha256"]
    assert json.loads((tmp_path / "value_iteration-1-nash-conv.json").read_text())["upper"] <= 2
    assert (tmp_path / "comparison.png").exists()
