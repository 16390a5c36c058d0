"""View models for a cluster run's report. A masked value is None, and no value is per case."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.audit import Categories, Cohort
from service.audit.data.cohort import MISSING, Integers, Mask
from service.audit.data.sample import ANONYMOUS_VARIANCE
from service.clusters.composition import categorize_attributes, compute_composition
from service.clusters.model import Members
from service.clusters.results import NOISE, PROXY_NOTE, AttributeMakeUp, Balance, RunSummary, Tracking
from service.clusters.settings import METHOD_PARAMETERS, SubsetSettings
from service.clusters.subset import Subset
from service.reports.masking.rule import (
    ROUNDING_BASE,
    SCORE_RESOLUTION,
    Rounding,
    is_small,
    round_interval,
    round_value,
)
from service.reports.render.maps import Patch, build_patches

ASSOCIATION_ALPHA = 0.01

type Shares = Mapping[str, float | None]


@dataclass(frozen=True)
class ClusterView:
    size: int
    stability: float | None
    quota: int | None
    mean_score: float | None
    error_rate: float | None


@dataclass(frozen=True)
class CompositionView:
    """One attribute by cluster. `has_hidden_groups` means that groups too small to name are omitted."""

    is_associated: bool
    purity: Tracking | None
    cramers_v: Tracking | None
    shares: Shares
    by_cluster: Mapping[int, Shares]
    has_hidden_groups: bool

    def select_largest_groups(self, limit: int) -> dict[str, dict[int, float | None]]:
        """Return the shares by cluster of the `limit` largest groups that are visible in some cluster."""
        ranked_groups = sorted(self.shares, key=lambda group: -(self.shares[group] or 0))
        columns = {
            group: {cluster_id: row.get(group) for cluster_id, row in self.by_cluster.items()}
            for group in ranked_groups
        }
        return dict([(group, column) for group, column in columns.items() if any(column.values())][:limit])


@dataclass(frozen=True)
class BalanceView:
    """`gaps` holds the gap in all cases, then in the subset. `comparison` rates the subset against random draws."""

    whole_shares: Shares
    subset_shares: Shares
    gaps: tuple[float, float] | None
    random_range: tuple[float, float] | None
    comparison: Literal["more", "less", "equal"]


@dataclass(frozen=True)
class RunView:
    """A cluster run. `settings` holds the clustering settings, and `subset` the sampling settings."""

    case_count: int | None
    agreement: float | None
    settings: Mapping[str, object]
    notes: list[str]
    clusters: Mapping[int, ClusterView | None]
    patches: Mapping[int, Patch]
    attributes: Mapping[str, CompositionView]
    threshold: float | None
    subset: SubsetSettings | None
    subset_size: int | None
    balance: Mapping[str, BalanceView]
    age_profiles: Mapping[str, tuple[Shares, Shares]]
    """For each sex, the share of the cases in each age band: among all cases, then in the subset."""

    def collect_field(self, field: str) -> dict[int, float | None]:
        """Return the `ClusterView` attribute `field` of each visible cluster, by cluster id."""
        return {
            cluster_id: getattr(cluster, field) for cluster_id, cluster in self.clusters.items() if cluster
        }


@dataclass(frozen=True)
class CaseCounter:
    """Counts cases under the disclosure rule, or exactly if `rounding` is None."""

    patients: Integers
    rounding: Rounding | None

    def count_patients(self, rows: Integers) -> float:
        patient_ids = self.patients[rows]
        return float(
            len(np.unique(patient_ids[patient_ids != MISSING]))
            + np.sum(patient_ids == MISSING) / ANONYMOUS_VARIANCE
        )

    def count_cases(self, rows: Integers) -> int | None:
        """Return the number of `rows`, or None if it is suppressed."""
        return self.rounding.mask_count(len(rows), self.count_patients(rows)) if self.rounding else len(rows)

    def compute_share(self, rows: Integers, is_selected: Mask) -> float | None:
        """Return the fraction of `rows` in `is_selected`, or None if `rows` is empty or either count is suppressed."""
        selected_count, other_count = (
            self.count_cases(rows[is_selected[rows]]),
            self.count_cases(rows[~is_selected[rows]]),
        )
        return (
            None
            if selected_count is None or other_count is None or not len(rows)
            else selected_count / (selected_count + other_count)
        )

    def compute_patient_shares(
        self, rows: Integers, groups: Categories, shares: Shares, total_count: float
    ) -> Shares:
        """Return `shares` of the `total_count` patients in `rows`, from rounded numbers of patients."""
        if not self.rounding:
            return shares
        rounded_total, rounded_shares = Rounding().mask_count(total_count), {}
        for name, share in shares.items():
            patient_count = self.count_patients(rows[groups.codes[rows] == groups.names.index(name)])
            rounded_count = Rounding().mask_count(
                (share or 0) * total_count, min(patient_count, (share or 0) * total_count + 1e-6)
            )
            rounded_shares[name] = rounded_count / rounded_total if rounded_count and rounded_total else None
        return rounded_shares


def build_run_view(
    summary: RunSummary,
    members: Members,
    cohort: Cohort,
    threshold: float | None,
    sample: Subset | None,
    *,
    mask: bool,
) -> RunView:
    """Return the view of a run. `render_cluster_report` describes the parameters."""
    all_rows = np.arange(len(members.clusters))
    patients = np.full(len(all_rows), MISSING) if cohort.patients is None else cohort.patients
    counter = CaseCounter(patients, None)
    if mask:
        counter = CaseCounter(
            patients, Rounding.from_sizes([(len(all_rows), counter.count_patients(all_rows))])
        )
    cluster_ids = sorted(np.unique(members.clusters).tolist(), key=lambda cluster_id: cluster_id == NOISE)
    cluster_rows = {cluster_id: np.flatnonzero(members.clusters == cluster_id) for cluster_id in cluster_ids}
    attributes = categorize_attributes(cohort.attributes, len(all_rows))

    has_score = ~np.isnan(cohort.scores)
    thresholds = cohort.thresholds if threshold is None else threshold
    has_outcome = has_score & (cohort.labels != MISSING) & (thresholds is not None)
    if cohort.unfamiliar is not None:
        has_outcome &= ~cohort.unfamiliar  # These have a score but no decision.
    is_error = (cohort.scores >= (0 if thresholds is None else thresholds)) != (cohort.labels == 1)
    stability_by_cluster = {cluster.id: cluster.stability for cluster in summary.clusters}
    clusters: dict[int, ClusterView | None] = dict.fromkeys(cluster_rows)
    for cluster_id, rows in cluster_rows.items():
        if size := counter.count_cases(rows):
            scores = cohort.scores[rows[has_score[rows]]]
            clusters[cluster_id] = ClusterView(
                size=size,
                stability=stability_by_cluster.get(cluster_id),
                quota=counter.count_cases(np.intersect1d(rows, sample.rows)) if sample else None,
                mean_score=float(scores.mean()) if len(scores) and not mask else None,
                error_rate=counter.compute_share(rows[has_outcome[rows]], is_error),
            )
    # A map's dots can be counted, so each cluster draws only as many rows as its rounded size implies.
    rounding_tolerance = counter.rounding.step // 2 if counter.rounding else 0
    drawn_rows = {
        cluster_id: cluster_rows[cluster_id][: cluster.size - rounding_tolerance]
        for cluster_id, cluster in clusters.items()
        if cluster
    }
    compositions = {
        name: _build_composition(composition, attributes[name], cluster_rows, counter)
        for name, composition in compute_composition(members.clusters, attributes, patients).items()
    }
    return RunView(
        case_count=counter.count_cases(all_rows),
        agreement=summary.agreement,
        settings=summary.settings.model_dump(
            include={"method", "seed", "subsamples", *METHOD_PARAMETERS[summary.method]}
        ),
        notes=[PROXY_NOTE] if mask else summary.notes,  # The other stored notes quote counts.
        clusters=clusters,
        patches=build_patches(members, drawn_rows),
        attributes=compositions,
        threshold=threshold,
        subset=sample.settings if sample else None,
        age_profiles=_build_age_profiles(attributes, compositions, sample.rows, counter) if sample else {},
        subset_size=counter.count_cases(sample.rows) if sample else None,
        balance={
            name: _build_balance(balance, attributes[name], compositions[name], sample.rows, counter)
            for name, balance in sample.summary.balance.items()
        }
        if sample
        else {},
    )


def _build_composition(
    composition: AttributeMakeUp,
    groups: Categories,
    cluster_rows: Mapping[int, Integers],
    counter: CaseCounter,
) -> CompositionView:
    names = [
        name
        for code, name in enumerate(groups.names)
        if not (counter.rounding and is_small(counter.count_patients(np.flatnonzero(groups.codes == code))))
    ]

    def compute_shares(rows: Integers, shares: Shares, total_count: float) -> Shares:
        named_shares = {name: shares[name] for name in names if shares}
        return counter.compute_patient_shares(rows, groups, named_shares, total_count)

    def round_association(association: Tracking | None) -> Tracking | None:
        if not association or not counter.rounding:
            return association
        # Purity is a count over the patients, so its last digit must be at least one rounding step.
        if composition.n_patients * SCORE_RESOLUTION < ROUNDING_BASE:
            return None
        return Tracking(value=round_value(association.value), chance=round_value(association.chance))

    return CompositionView(
        is_associated=composition.p_value is not None and composition.p_value <= ASSOCIATION_ALPHA,
        purity=round_association(composition.purity),
        cramers_v=round_association(composition.cramers_v),
        shares=compute_shares(np.arange(len(groups.codes)), composition.shares, composition.n_patients),
        by_cluster={
            row.cluster: compute_shares(cluster_rows[row.cluster], row.shares, row.n_patients)
            for row in composition.clusters
        },
        has_hidden_groups=len(names) < len(groups.names),
    )


def _build_balance(
    balance: Balance,
    groups: Categories,
    composition: CompositionView,
    subset_rows: Integers,
    counter: CaseCounter,
) -> BalanceView:
    def compute_shares(rows: Integers) -> Shares:
        total_count = counter.count_cases(rows[groups.codes[rows] != MISSING])
        counts = {
            name: counter.count_cases(rows[groups.codes[rows] == groups.names.index(name)])
            for name in composition.shares
        }
        return {
            name: case_count / total_count if total_count and case_count is not None else None
            for name, case_count in counts.items()
        }

    overall_shares, subset_shares = compute_shares(np.arange(len(groups.codes))), compute_shares(subset_rows)
    gaps = None
    if not composition.has_hidden_groups and None not in (*overall_shares.values(), *subset_shares.values()):
        gaps = _compute_range(overall_shares), _compute_range(subset_shares)
    low, high = balance.random_range
    return BalanceView(
        overall_shares,
        subset_shares,
        gaps,
        round_interval(balance.random_range) if counter.rounding else balance.random_range,
        "more" if balance.subset_gap < low else "less" if balance.subset_gap > high else "equal",
    )


def _build_age_profiles(
    attributes: Mapping[str, Categories],
    compositions: Mapping[str, CompositionView],
    subset_rows: Integers,
    counter: CaseCounter,
) -> dict[str, tuple[Shares, Shares]]:
    """Return the joint distribution of sex and age. If `attributes` lacks "sex", all cases form one group."""
    if (ages := attributes.get("age")) is None:
        return {}
    sexes = attributes.get("sex", Categories(np.zeros_like(ages.codes), ("Everyone",)))
    is_known = (ages.codes != MISSING) & (sexes.codes != MISSING)

    def compute_shares(rows: Integers, sex: str) -> Shares:
        total_count = counter.count_cases(rows[is_known[rows]])
        rows = rows[sexes.codes[rows] == sexes.names.index(sex)]
        counts = {
            band: counter.count_cases(rows[ages.codes[rows] == ages.names.index(band)])
            for band in compositions["age"].shares
        }
        return {
            band: case_count / total_count if total_count and case_count is not None else None
            for band, case_count in counts.items()
        }

    return {
        sex: (compute_shares(np.arange(len(is_known)), sex), compute_shares(subset_rows, sex))
        for sex in (compositions["sex"].shares if "sex" in compositions else sexes.names)
        if compositions["age"].shares
    }


def _compute_range(shares: Shares) -> float:
    values = [share or 0 for share in shares.values()]
    return max(values) - min(values)
