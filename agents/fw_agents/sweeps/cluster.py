"""Running trials on Dask. Each run folder comes back as bytes, so no disk needs to be shared."""

import io
import json
import logging
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import distributed

from fw_agents.common.files import naming
from fw_agents.common.workers import check_workers, connect
from fw_agents.config.methods import find_method
from fw_agents.config.settings import SELF_PLAY
from fw_agents.storage.starts import read_starts
from fw_agents.sweeps.plan import Trial, stored_trials
from fw_agents.training.phases import Outside, load_opponent
from fw_agents.training.runs import train
from fw_env.errors import ResourceError, cause_of
from fw_env.folders import file_lock
from fw_env.progress import progress_bar


def run_trial(name: str, settings: dict[str, Any], trust: bool, queue: Any) -> None:
    """On a worker. It trains within the worker's folder, which Dask clears even after a kill."""
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as scratch:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*: ignored with method")  # The plan has said so.
            train(settings, output=scratch, trust=trust)
        with zipfile.ZipFile(packed, "w") as archive:
            for path in Path(scratch).rglob("*"):
                archive.write(path, path.relative_to(scratch))
    # A task's own result would stay on this worker until fetched, and could die with it.
    queue.put([name, packed.getvalue()])


def run_sweep(
    trials: list[Trial],
    folder: Path,
    scheduler: str | None = None,
    workers: int | None = None,
    *,
    trust: bool = False,
) -> None:
    """Run the trials that `folder` lacks. One that fails does not stop the others."""
    workers = check_workers(workers, scheduler)
    stored = stored_trials(folder, trials)
    missing = [trial for trial in trials if trial.name not in stored]
    if not missing:
        return
    for trial in missing if scheduler is None else ():
        _check(trial, trust)
    (folder / "trials").mkdir(parents=True, exist_ok=True)
    failures = []
    with (
        _client(scheduler, min(workers, len(missing))) as client,
        progress_bar("Trials", len(trials), done=len(trials) - len(missing)) as advance,
    ):
        queue = distributed.Queue(client=client)
        pending = {
            client.submit(run_trial, t.name, t.config.model_dump(), trust, queue, pure=False): t
            for t in missing
        }
        for future in distributed.as_completed(pending):
            trial = pending.pop(future)
            if future.status == "error":  # Whatever a worker raised, or that it kept dying.
                cause = cause_of(future.exception())
                failures.append(f"{trial.setting}, seed {trial.config.seed}: {cause}")
            future.release()
            for name, packed in queue.get(batch=True):
                _keep(packed, folder / "trials" / name)
            advance(1)
        queue.close()
    if failures:
        raise ResourceError(
            f"{len(failures)} of {len(trials)} trials failed (the first: {failures[0]});"
            " the others are kept, and the same command runs only the missing ones"
        )


def _check(trial: Trial, trust: bool) -> None:
    config = trial.config
    find_method(config.method)
    for side in config.kept_sides if config.opponent not in SELF_PLAY else ():
        for rules in config.trained_rules:
            load_opponent(config, rules, side, Outside(trust=trust))
    if config.starts.positions:
        read_starts(config.starts.positions, config.rules)


def _keep(packed: bytes, path: Path) -> None:
    """The folder gets its name only when it is whole."""
    unfinished = path.with_name(f".partial-{path.name}")
    with naming(path), file_lock(path.parent / ".lock"):
        if path.exists():  # Another sweep into this folder was quicker.
            return
        shutil.rmtree(unfinished, ignore_errors=True)
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            archive.extractall(unfinished)
        # The result names the folder that it was made in, which was the worker's scratch.
        result = unfinished / "result.json"
        text = result.read_text()
        scratch = json.loads(text)["folder"]
        # Without the closing quotes, as a spec's options may follow.
        result.write_text(text.replace(json.dumps(scratch)[:-1], json.dumps(str(path))[:-1]))
        unfinished.rename(path)


@contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[Any]:
    """Of the scheduler at that address, or else of a new local cluster."""
    if scheduler is None:
        with (
            tempfile.TemporaryDirectory(prefix="freak-wave-sweep-") as scratch,
            dask.config.set(temporary_directory=scratch),
            local_cluster(workers) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client
    else:
        with connect(scheduler) as client:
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
