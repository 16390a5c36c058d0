"""Response models. Proportions are fractions and never NaN. A row is an index into the input arrays."""

from typing import Literal

from pydantic import Field

from service.audit.results import Estimate, Interval, Result
from service.clusters.settings import ClusterSettings, Method

SliceVerdict = Literal["confirmed", "not_confirmed", "inconclusive"]

NOISE = -1
PROXY_NOTE = (
    "Clusters are proxy groups: cases whose images look alike. They can follow the camera, the framing or "
    "the disease as readily as the patient, and none of them is a demographic group."
)


class Cluster(Result):
    """One proxy group. Clusters are numbered from 0, the one with the most patients first."""

    id: int
    size: int = Field(description="Cases.")
    n_patients: int = Field(description="Distinct patients; an image with no patient id counts as one.")
    stability: float = Field(
        description="Mean Jaccard index with its best match in reruns on 80% of the patients. "
        "Under 0.5, most of the cluster is not reproduced."
    )
    typical: list[int] = Field(description="Rows of its most typical cases, each from a different patient.")


class RunSummary(Result):
    """The summary of a cluster run."""

    method: Method
    settings: ClusterSettings = Field(description="The input settings, with automatic values filled in.")
    n: int
    n_patients: int = Field(description="Distinct patients; an image with no patient id counts as one.")
    unassigned: int = Field(description="Cases in no cluster.")
    mapped_patients: int = Field(description="The others take the map position of the most similar one.")
    agreement: float | None = Field(
        description="Adjusted Rand index between reruns on 80% of the patients; null with under two clusters."
    )
    clusters: list[Cluster]
    notes: list[str]


class ClusterMakeUp(Result):
    """The distribution of one attribute in one cluster, or in the noise."""

    cluster: int
    n_patients: float = Field(description="Patients whose value is known.")
    shares: dict[str, float] = Field(description="Of those patients, by group; empty if there are none.")


class Tracking(Result):
    """One measure of the association between the clusters and an attribute."""

    value: float
    chance: float = Field(description="Its mean under random permutation of the patients among the clusters.")


class AttributeMakeUp(Result):
    """The distribution of one attribute over the clusters. Each patient counts once; noise is one more cluster."""

    n_patients: int = Field(description="Patients whose value is known.")
    shares: dict[str, float] = Field(description="Of those patients, by group.")
    clusters: list[ClusterMakeUp]
    purity: Tracking | None = Field(
        default=None, description="The fraction with their cluster's most frequent value."
    )
    cramers_v: Tracking | None = Field(default=None, description="From 0 (no association) to 1.")
    p_value: float | None = Field(
        default=None,
        description="Of Cramér's V, by permutation. Cases with no patient id count as pairs of eyes.",
    )
    reason: str | None = Field(default=None, description="Why the three statistics are null.")


class ClusterQuota(Result):
    """The number of cases that one cluster, or the noise, contributes to a subset."""

    cluster: int
    size: int
    drawn: int


class Balance(Result):
    """One attribute in a subset. A gap is the largest group's share of the cases minus the smallest's."""

    whole_shares: dict[str, float]
    subset_shares: dict[str, float]
    whole_gap: float
    subset_gap: float
    random_gap: float = Field(description="The mean over random draws of the same size.")
    random_range: Interval = Field(description="Holds 95% of the random draws' gaps.")
    random_as_balanced: float = Field(description="The share of random draws with a gap no larger.")


class SubsetSummary(Result):
    """The summary of a balanced subset."""

    n: int
    fraction: float = Field(description="The share of the cases that was drawn.")
    clusters: list[ClusterQuota]
    balance: dict[str, Balance] = Field(description="For each attribute known on some of the subset.")
    notes: list[str]


class SlicePart(Result):
    """The model's performance on the held-out patients inside or outside a slice."""

    n: int
    n_patients: int | None = Field(description="Null when some cases have no patient id.")
    auc: Estimate
    prevalence: Estimate


class FailureSummary(Result):
    """The worst slice that the search found, evaluated on held-out patients."""

    verdict: SliceVerdict
    summary: str
    size: int = Field(description="Cases in the slice, with or without a label.")
    typical: list[int] = Field(description="Rows of its most typical cases, each from a different patient.")
    n_searched: int = Field(description="Labelled cases that the search used.")
    inside: SlicePart | None
    outside: SlicePart | None
    p_value: float | None = Field(description="Two-sided, for equal AUC inside and outside.")
