"""Progress output on standard error, from rank 0 only."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from rich.progress import track

from service.console import stderr_console

logger = logging.getLogger(__name__)


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None, completed: int = 0
) -> Iterable[T]:
    """Return `items` with a progress bar on a terminal. Otherwise log `description` once."""
    if stderr_console.is_terminal:
        return track(items, description, total, completed, console=stderr_console, transient=True)
    logger.info("%s.", description)
    return items


def show_spinner(description: str) -> AbstractContextManager[object]:
    """Return a context that shows a spinner on a terminal. Otherwise log `description` once."""
    if stderr_console.is_terminal:
        return stderr_console.status(description)
    logger.info("%s.", description)
    return nullcontext()
