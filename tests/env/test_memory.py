"""The memory check sees every limit on the process, and a lack of memory is our own error."""

import gymnasium
import pytest

import fw_env
from fw_env import Batch, Rules, batch, machine
from support import run_python

MB = 10**6
JOB_V1 = "memory/slurm/uid_1/job_7"
JOB_V2 = "system.slice/slurmstepd.scope/job_7"
# What /proc/self/cgroup says, and the files under /sys/fs/cgroup. Each leaves 60 MB free.
CGROUPS = {
    "Slurm, version 1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_1/job_7/step_0/task_0\n0::/\n",
        {
            "memory/other/memory.limit_in_bytes": 1,
            f"{JOB_V1}/memory.limit_in_bytes": 100 * MB,
            f"{JOB_V1}/memory.stat": f"rss 0\ntotal_cache {50 * MB}\ntotal_rss {40 * MB}",
            f"{JOB_V1}/step_0/task_0/memory.limit_in_bytes": 9223372036854771712,
        },
    ),
    "Slurm, version 2": (
        f"0::/{JOB_V2}/step_0/user/task_0\n",
        {
            f"{JOB_V2}/memory.max": 100 * MB,
            f"{JOB_V2}/memory.stat": f"anon {40 * MB}\nfile {50 * MB}\nactive_anon 0",
            f"{JOB_V2}/step_0/user/memory.max": 80 * MB,
            f"{JOB_V2}/step_0/user/task_0/memory.max": "max",
        },
    ),
    "a container, version 1": ("4:memory:/docker/1f\n", {"memory/memory.limit_in_bytes": 60 * MB}),
    "a container, version 2": ("0::/\n", {"memory.max": 60 * MB}),
}


@pytest.fixture
def enter_cgroup(tmp_path, monkeypatch):
    def enter(own, files):
        for name, content in {"own": own.strip(), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    return enter


@pytest.mark.parametrize("kind", CGROUPS)
def test_the_tightest_cgroup_counts(kind, enter_cgroup):
    assert machine.available_memory() > 100 * MB
    enter_cgroup(*CGROUPS[kind])
    assert machine.available_memory() == 60 * MB
    with pytest.raises(MemoryError, match="60 MB are free: choose fewer cleaners"):
        fw_env.tabular(Rules(cleaners=3))


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/task", {"pod/cpu.max": "50000 100000", "pod/task/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": 2500, "cpu/cpu.cfs_period_us": 1000}, 3),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(own, files, cores, enter_cgroup, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    enter_cgroup(own, files)
    assert machine.usable_cores() == cores


def test_a_small_game_is_solved_in_a_small_job(enter_cgroup, tmp_path, monkeypatch):
    monkeypatch.setenv("FW_CACHE_DIR", str(tmp_path))
    enter_cgroup(*CGROUPS["Slurm, version 2"])
    assert fw_env.solve(Rules(cleaners=2)).path.exists()
    with pytest.raises(RuntimeError, match="of memory, but 60 MB are free"):
        fw_env.solve(Rules(cleaners=10))


@pytest.mark.parametrize("make", [Batch, lambda n: gymnasium.make_vec("fw_env/FreakWave-v0", n)])
def test_games_that_cannot_fit_are_refused_with_their_size(make, monkeypatch):
    monkeypatch.setattr(batch, "available_memory", lambda: 10**8)
    with pytest.raises(RuntimeError, match=r"1,000,000 games need [\d,]+ MB .* 100 MB are free"):
        make(10**6)


def errors_under_ulimit(limit, field, setup, *calls):
    """The message of each call, in a process that may take 100 MB more than it has."""
    code = f"""
import resource, gymnasium, psutil, fw_env
from fw_env import Batch, Rules, StateArray
{setup}
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{field} + 100_000_000, -1))
for call in {calls}:
    try:
        eval(call)
    except fw_env.FreakWaveError as error:
        assert isinstance(error, RuntimeError) and isinstance(error, MemoryError), error
        print(error)
"""
    return run_python(code).splitlines()


@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_what_exceeds_a_ulimit_is_refused_with_its_size(limit, field):
    calls = "fw_env.tabular(Rules(cleaners=3))", "Batch(400_000)"
    table, games = errors_under_ulimit(limit, field, "", *calls)
    assert table.endswith("MB are free: choose fewer cleaners")
    assert games.startswith("400,000 games need")


def test_a_failed_allocation_is_our_error(oracle):
    # Kernels are loaded first, as the C library aborts if that runs out of memory.
    setup = """
fw_env.tabular(Rules(cleaners=1))
Batch(1)
StateArray.initial(1).masks()
fw_env.batch.available_memory = fw_env.tabulating.available_memory = lambda: 10**12
many = StateArray.initial(15_000_000)
"""
    causes = {
        "Batch(400_000)": "400,000 games",
        "gymnasium.make_vec('fw_env/FreakWave-v0', 120_000)": "games",
        "many.observations()": "positions",
        "many.masks()": "positions",
        "many.counts": "positions",
        "StateArray.concatenate([many, many])": "positions",
        "StateArray.from_codes(many.codes)": "positions",
        # Whichever of its steps fails first.
        "fw_env.tabular(Rules(cleaners=3))": ("a table of the whole game", "positions"),
        "fw_env.solve()": "opening the solved table",
    }
    errors = errors_under_ulimit("RLIMIT_AS", "vms", setup, *causes)
    for error, cause in zip(errors, causes.values(), strict=True):
        assert error.startswith("there is not enough memory for") and error.endswith(cause)
