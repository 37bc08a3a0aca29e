"""tests/release pins what is released. Here, nothing becomes public by accident."""

import fw_agents
import fw_env
from support import ROOT, run_python


def test_every_exported_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text()
    names = [*fw_env.__all__, *fw_agents.__all__, *(f"sb3.{n}" for n in fw_agents.sb3.__all__)]
    assert [n for n in names if f"`{n}`" not in reference and f"`{n}(" not in reference] == []


def test_the_core_imports_no_extra():
    code = """
import sys, fw_env
assert "fw_agents" not in sys.modules
import fw_agents.cli
extras = {"torch", "matplotlib", "fastapi", "pyarrow", "distributed", "pygame", "jax"}
print(extras & set(sys.modules))
"""
    assert run_python(code) == "set()\n"
