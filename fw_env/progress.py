"""Progress: a bar on standard error where a person watches, or calls to the caller's function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Whether to show a bar, or a function of the task's name, the work done and the work in all.
Progress = bool | Callable[[str, float, float], object]


@contextmanager
def progress_bar(
    label: str, total: float, *, shown: Progress = True, done: float = 0
) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar."""
    if callable(shown):
        tell = shown

        def advance(amount: float) -> None:
            nonlocal done
            done = min(done + amount, total)
            tell(label, done, total)

        yield advance
        return
    if not shown:
        yield lambda _amount: None
        return
    # Imported here to keep `import fw_env` quick.
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    # Older releases of rich print an empty line even for a disabled bar.
    if not (console.is_terminal or console.is_jupyter):
        yield lambda _amount: None
        return
    columns = (*rich.progress.Progress.get_default_columns(), rich.progress.TimeElapsedColumn())
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(label, total=total, completed=int(done))
        yield lambda amount: bar.advance(task, amount)
