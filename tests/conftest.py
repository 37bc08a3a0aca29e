import os
import shutil
import tempfile

import hypothesis
import pytest

# Before NumPy loads: tests run side by side, and idle BLAS threads spin.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["SDL_VIDEODRIVER"] = "dummy"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """Tables are solved afresh for each test run, unless FW_TEST_CACHE_DIR names a folder."""
    if "FW_TEST_CACHE_DIR" not in os.environ:
        folder = os.environ["FW_TEST_CACHE_DIR"] = tempfile.mkdtemp(prefix="freak-wave-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["FW_CACHE_DIR"] = os.environ["FW_TEST_CACHE_DIR"]


@pytest.fixture(scope="session")
def oracle():
    import fw_env

    return fw_env.solve()


@pytest.fixture
def no_workers(monkeypatch):
    """The command `compare` then works in this process, which saves seconds for each policy."""
    monkeypatch.setattr("fw_agents.cli.comparing.usable_cores", lambda: None)


@pytest.fixture
def freakwave(capsys):
    """Runs the command line in this process: (status, standard output, standard error)."""
    from fw_agents.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return run
