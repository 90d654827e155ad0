"""Progress on standard error: a bar in a terminal, and lines in a log. A short task shows nothing."""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_BAR_DELAY_SECONDS, _LOG_INTERVAL_SECONDS = 2.0, 5.0
_STEP_FRACTION = 0.1

type ProgressState = tuple[float | None, str]  # the completed fraction, if known, and a description
type ProgressCallback = Callable[[float], None]  # takes each increment of the completed fraction


@contextmanager
def show_progress(get_state: Callable[[], ProgressState]) -> Iterator[Callable[[], None]]:
    """Poll `get_state` and display it while the block runs. Yield a function that stops the display."""
    console, stopped = Console(file=sys.stderr), threading.Event()
    draw = _draw_bar if console.is_terminal else _print_lines
    thread = threading.Thread(target=draw, args=(console, get_state, stopped))

    def stop_display() -> None:
        stopped.set()
        thread.join()

    thread.start()
    try:
        yield stop_display
    finally:
        stop_display()


@contextmanager
def show_task_progress(description: str, has_total: bool = True) -> Iterator[ProgressCallback]:
    """Display one task's `description`, with a percentage if `has_total`. Yield its progress callback."""
    increments: list[float] = []
    with show_progress(lambda: (min(sum(increments), 0.99) if has_total else None, description)):
        yield increments.append


def make_step_callback(report_progress: ProgressCallback) -> Callable[[], None]:
    """Adapt `report_progress` to an unknown step count: each call completes a tenth of the remainder."""
    step_numbers = itertools.count()
    return lambda: report_progress(_STEP_FRACTION * (1 - _STEP_FRACTION) ** next(step_numbers))


def _draw_bar(console: Console, get_state: Callable[[], ProgressState], stopped: threading.Event) -> None:
    if stopped.wait(_BAR_DELAY_SECONDS):
        return
    columns = BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    options = {"transient": True, "auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("", total=None if get_state()[0] is None else 1)
        bar.tasks[0].start_time = bar.get_time() - _BAR_DELAY_SECONDS
        while not stopped.wait(0.25):
            fraction, description = get_state()
            bar.update(task, completed=fraction, description=description, refresh=True)


def _print_lines(console: Console, get_state: Callable[[], ProgressState], stopped: threading.Event) -> None:
    start_time, previous_line = time.monotonic(), ""
    while not stopped.wait(_LOG_INTERVAL_SECONDS):
        fraction, description = get_state()
        if (line := description if fraction is None else f"{fraction:4.0%}  {description}") != previous_line:
            console.out(f"{time.monotonic() - start_time:5.0f} s {line}", highlight=False)
        previous_line = line
