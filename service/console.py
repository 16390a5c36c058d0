"""Terminal output of both commands. User-supplied text is never interpreted as markup or as escape codes."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from service.errors import FairFundusError

if TYPE_CHECKING:
    from rich.progress import Progress

# A command's imports create about this many objects, and few reference cycles.
STARTUP_GC_THRESHOLD = 200_000

stdout_console = Console(markup=False, highlight=False, emoji=False)
stderr_console = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def escape_unprintable(text: str) -> str:
    """Return `text` with each unprintable character replaced by its backslash escape."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def print_table(header: Sequence[str], *sections: Iterable[Sequence[str]]) -> None:
    """Print the rows of each of `sections` under `header`. All columns but the first are right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        table.add_column(escape_unprintable(title), justify="right" if index else "left", overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*map(escape_unprintable, row))
        table.add_section()
    stdout_console.print(table)


def create_progress_bar(*, show_count: bool = True) -> Progress:
    """Return a progress bar on standard error. If `show_count`, it also shows "completed/total"."""
    from rich.progress import MofNCompleteColumn, Progress

    count_columns = [MofNCompleteColumn()] if show_count else []
    return Progress(*Progress.get_default_columns(), *count_columns, console=stderr_console)


def _reduce_gc_overhead() -> None:
    """Postpone the first garbage collection until the imports are done, and skip the collection at exit."""
    default_thresholds = gc.get_threshold()

    def restore_thresholds(_phase: str, _info: object) -> None:
        gc.set_threshold(*default_thresholds)
        gc.callbacks.remove(restore_thresholds)

    def skip_final_collection() -> None:
        # Triton, which torch loads, prints a leak report for any object that is not collected.
        if "triton" not in sys.modules:
            gc.freeze()

    if default_thresholds[0] != STARTUP_GC_THRESHOLD:
        gc.set_threshold(STARTUP_GC_THRESHOLD)
        gc.callbacks.append(restore_thresholds)
        atexit.register(skip_final_collection)


def run_app(app: Callable[[], object]) -> None:
    """Run a Typer `app`. Print a `FairFundusError` or `OSError` with no traceback, and exit with status 1."""
    _reduce_gc_overhead()
    try:
        app()
    except FairFundusError as error:
        stderr_console.quiet = False  # Training silences all ranks but the first, and any rank can fail.
        stderr_console.print(escape_unprintable(f"Error: {error.summary}"), style="red")
        for problem in error.problems:
            stderr_console.print(escape_unprintable(f"  {problem}"))
        sys.exit(1)
    except OSError as error:
        sys.exit(f"Error: {error}")
