"""Progress reporting for long computations."""

from collections.abc import Callable

ProgressCallback = Callable[[str, float], None]
"""Called frequently with the stage name and the completed fraction of the total. It may raise to cancel."""


def ignore_progress(stage: str, fraction: float) -> None:
    """Discard the progress update."""


def scale_progress(
    progress: ProgressCallback, start: float, end: float, name: str | None = None
) -> ProgressCallback:
    """Return a callback that maps [0, 1] to [`start`, `end`] of `progress`; `name` overrides the stage name."""
    return lambda stage, fraction: progress(name or stage, start + fraction * (end - start))
