"""The progress bar, and Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich import progress
from rich.console import Console


@contextmanager
def progress_bar(verbose: bool) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of the fraction done and a status. A log file gets a line every 10%."""
    console = Console(stderr=True, quiet=not verbose)
    live = verbose and (console.is_terminal or console.is_jupyter)
    bar = progress.Progress(
        progress.BarColumn(24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        disable=not live,
        refresh_per_second=2,
    )
    task = bar.add_task("compiling", total=1.0)
    tenths = 0

    def show(fraction: float, status: str) -> None:
        nonlocal tenths
        bar.update(task, completed=fraction, description=status)
        if not live and int(10 * fraction) > tenths:
            tenths = int(10 * fraction)
            console.out(f"{fraction:4.0%}  {status}", highlight=False)

    with bar:
        yield show


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that a step is never cut in half."""
    interrupted = threading.Event()
    previous = signal.getsignal(signal.SIGINT)

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    with _on_interrupt(defer):
        yield interrupted


def fatal_interrupt() -> AbstractContextManager[None]:
    """Let Ctrl-C end the process, during a wait inside TensorFlow that Python cannot break."""
    return _on_interrupt(signal.SIG_DFL)


@contextmanager
def _on_interrupt(handler: Callable[..., None] | signal.Handlers) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
