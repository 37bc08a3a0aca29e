import re

from support import ROOT


def test_the_python_samples_run(freakwave):
    assert (
        freakwave("dataset", "perfect-cleaners-v0", "--format", "minari", "--episodes", 1)[0] == 0
    )
    page, names = (ROOT / "docs" / "integrations.md").read_text(), {}
    for sample in re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        exec(sample, names)
    assert {"models", "game", "policy", "dataset"} <= set(names)
