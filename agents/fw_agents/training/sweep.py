"""Running trials on Dask. Each run folder comes back as bytes, so no disk needs to be shared."""

import io
import logging
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import distributed
import filelock

from fw_agents.training.runs import check_opponent, train
from fw_agents.training.sweep_plan import Trial
from fw_env.errors import InputError, ResourceError, check_int, quote
from fw_env.machine import MAX_THREADS, usable_cores
from fw_env.progress import progress_bar

_CONNECT_SECONDS = 10
# SB3 draws from global generators, so a worker with several threads must still train one by one.
_one_trial_at_a_time = threading.Lock()


def trial_folder(folder: Path, trial: Trial) -> Path:
    return folder / "trials" / trial.name


def run_trial(settings: dict[str, Any]) -> bytes:
    """On a worker."""
    packed = io.BytesIO()
    with _one_trial_at_a_time, tempfile.TemporaryDirectory() as scratch:
        train(settings, output=scratch)
        with zipfile.ZipFile(packed, "w") as archive:
            for path in sorted(Path(scratch).rglob("*")):
                archive.write(path, path.relative_to(scratch))
    return packed.getvalue()


def run_sweep(
    trials: list[Trial], folder: Path, scheduler: str | None, workers: int | None
) -> None:
    """Run the trials that `folder` lacks. One that fails does not stop the others."""
    if scheduler is not None and workers is not None:
        raise InputError("--workers is for the local cluster; a scheduler has its own")
    workers = usable_cores() if workers is None else check_int("workers", workers, 1, MAX_THREADS)
    missing = [trial for trial in trials if not trial_folder(folder, trial).exists()]
    if not missing:
        return
    for trial in missing if scheduler is None else ():
        check_opponent(trial.config)
    failures = []
    with (
        _client(scheduler, min(workers, len(missing))) as client,
        progress_bar("Trials", len(trials), done=len(trials) - len(missing)) as advance,
    ):
        pending = {client.submit(run_trial, t.config.model_dump(), pure=False): t for t in missing}
        for future in distributed.as_completed(pending):
            trial = pending.pop(future)
            try:
                packed = future.result()
            except Exception as error:  # Whatever a worker raised, or that it died.
                failures.append(f"{trial.setting}, seed {trial.config.seed}: {quote(error)}")
            else:
                _keep(packed, trial_folder(folder, trial))
            future.release()
            advance(1)
    if failures:
        raise ResourceError(
            f"{len(failures)} of {len(trials)} trials failed (the first: {failures[0]});"
            " the others are kept, and the same command runs only the missing ones"
        )


def _keep(packed: bytes, path: Path) -> None:
    """The folder gets its name only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".partial-{path.name}")
    with filelock.FileLock(path.parent / ".lock"):
        if path.exists():  # Another sweep into this folder was quicker.
            return
        shutil.rmtree(unfinished, ignore_errors=True)
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            archive.extractall(unfinished)
        unfinished.rename(path)


@contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[Any]:
    if scheduler is None:
        with local_cluster(workers) as cluster, distributed.Client(cluster) as client:
            yield client
        return
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {quote(scheduler)}: {error}") from None
    with client:
        yield client


def local_cluster(workers: int) -> Any:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        # Without a dashboard Dask still serves its health routes, by default on every interface.
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        memory_limit=0,  # Dask would count the mapped table, which all workers share, for each.
        silence_logs=logging.ERROR,
    )
