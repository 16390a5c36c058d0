"""Samples of the monitoring gauges."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from service.audit.results import Estimate


class Sample(NamedTuple):
    gauge: str
    labels: dict[str, str]
    value: float


def iter_states(
    gauge: str, labels: dict[str, str], label: str, states: Iterable[str], current_state: str | None
) -> Iterator[Sample]:
    """Yield a sample for each of `states`, which is 1 only for `current_state`. Yield nothing if that is None."""
    if current_state is not None:
        yield from (Sample(gauge, labels | {label: state}, state == current_state) for state in states)


def iter_bounds(gauge: str, labels: dict[str, str], estimate: Estimate) -> Iterator[Sample]:
    """Yield the value of `estimate` and the bounds of its interval, if it has both."""
    if estimate.value is not None and estimate.ci:
        for bound, value in zip(("value", "low", "high"), (estimate.value, *estimate.ci), strict=True):
            yield Sample(gauge, labels | {"bound": bound}, value)
