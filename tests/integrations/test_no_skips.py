import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "source",
    [
        "import pytest\ndef test_it(): pytest.skip('no')",
        "import pytest\npytest.importorskip('no_such_library')",
    ],
)
def test_a_skip_fails_the_run(tmp_path, source):
    shutil.copy(Path(__file__).with_name("no_skips.py"), tmp_path / "conftest.py")
    (tmp_path / "test_skipping.py").write_text(source)
    run = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert run.returncode != 0
    assert "a skip is a failure here" in run.stdout
