"""Progress bars, on standard error and only where a person watches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    label: str, total: float, *, shown: bool = True, done: int = 0
) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar."""
    if not shown:
        yield lambda _amount: None
        return
    # Imported here to keep `import fw_env` quick.
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    watched = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, transient=True, disable=not watched) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)
