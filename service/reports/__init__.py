"""Render results as shareable files. The renderers are imported on first use, to keep this import fast."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from service.reports.metadata import ModelMetadata, ReportMetadata

if TYPE_CHECKING:
    from service.audit import Audit, Cohort, Comparison, Series
    from service.clusters import Members, RunSummary, Subset

__all__ = [
    "ModelMetadata",
    "ReportMetadata",
    "TableFormat",
    "render_cluster_report",
    "render_report",
    "render_tables",
]

TableFormat = Literal["csv", "xlsx"]


def render_report(result: Audit | Comparison | Series, metadata: ReportMetadata, *, mask: bool = True) -> str:
    """Return a self-contained HTML document with no scripts. `mask` applies the disclosure rule."""
    from service.reports.masking.view_builder import build_view
    from service.reports.render.pages import render_page

    view = build_view(result, mask=mask)
    return render_page(view.kind, view, _mask_metadata(metadata) if mask else metadata, mask=mask)


def render_tables(
    result: Audit | Comparison | Series, metadata: ReportMetadata, format: TableFormat, *, mask: bool = True
) -> bytes:
    """Return the report's values, one per row: as one CSV table, or as a workbook with a sheet per table."""
    from service.reports.masking.view_builder import build_view
    from service.reports.render.entries import list_entries
    from service.reports.render.spreadsheets import encode_entries

    metadata = _mask_metadata(metadata) if mask else metadata
    return encode_entries(list_entries(build_view(result, mask=mask), metadata, mask=mask), format)


def render_cluster_report(
    summary: RunSummary,
    members: Members,
    cohort: Cohort,
    metadata: ReportMetadata,
    *,
    threshold: float | None = None,
    subset: Subset | None = None,
    warnings: Sequence[str] = (),
    mask: bool = True,
) -> str:
    """Return an HTML document with a run's map, its clusters' composition and a subset's balance.

    Args:
        members: the cluster and position of each case; must not be empty.
        cohort: the same cases' patients, attributes, scores (NaN if absent) and labels (-1 if absent).
        threshold: the decision threshold for error rates. If None, `cohort.thresholds` apply; without those,
            the error map is omitted.
        subset: a balanced subset of the cases. If None, that section is omitted.
        warnings: displayed verbatim, so the caller must mask any counts.
        mask: whether to apply the disclosure rule. Per-case values are never shown, even if False.
    """
    from service.reports.masking.cluster_views import build_run_view
    from service.reports.render import maps
    from service.reports.render.pages import render_page

    view = build_run_view(summary, members, cohort, threshold, subset, mask=mask)
    return render_page("clusters", view, metadata, mask=mask, maps=maps, warnings=list(warnings))


def _mask_metadata(metadata: ReportMetadata) -> ReportMetadata:
    from service.reports.masking.rule import Rounding

    mask_count, patient_count = Rounding().mask_exclusion_count, metadata.trained_on_patients or 0
    return replace(
        metadata,
        table_notes=(),
        erased_rows=mask_count(metadata.erased_rows or 0),
        recomputed_without=mask_count(metadata.recomputed_without or 0),
        trained_on_rows=mask_count(metadata.trained_on_rows or 0, patient_count),
        trained_on_patients=mask_count(patient_count),
    )
