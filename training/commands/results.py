"""Plain-text output of an audit."""

from pathlib import Path

from service.audit import Audit, Estimate, Performance
from service.audit.metrics import METRICS, VERDICT_METRICS
from service.console import escape_unprintable
from training.evaluation import HeldOutAudit


def print_audit(description: str, audit: Audit) -> None:
    """Print `description`, the overall and per-group performance, and the audit's summary and notes."""
    lines = [description, _format_performance("Overall", audit.overall)]
    for name, attribute in audit.attributes.items():
        lines.append(f"By {name}: {attribute.verdict.replace('_', ' ')}.")
        lines += ["  " + _format_performance(*item) for item in attribute.groups.items()]
    for line in [*lines, audit.summary, *audit.notes]:
        print(escape_unprintable(line))


def print_training_result(held_out: HeldOutAudit, output_directory: Path) -> None:
    """Print a new bundle's held-out audit, and the command to serve it if its AUC is above chance."""
    print_audit(held_out.description, held_out.audit)
    interval = held_out.audit.overall.auc.ci
    if interval and interval[0] > 0.5:
        print(f"Serve it with: fairfundus serve --model {output_directory}")
    else:
        print(f"The bundle in {output_directory} is not significantly better than chance. Do not use it.")


def _format_performance(name: str, performance: Performance) -> str:
    estimates = (
        f"{METRICS[key].short_label} {_format_estimate(getattr(performance, key))}" for key in VERDICT_METRICS
    )
    return f"{name}, {performance.n:,} images: {', '.join(estimates)}"


def _format_estimate(estimate: Estimate) -> str:
    if estimate.value is None:
        return "n/a"
    return f"{estimate.value:.3f}" + (" [{:.3f}, {:.3f}]".format(*estimate.ci) if estimate.ci else "")
