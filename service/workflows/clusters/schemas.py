"""Response models for cluster runs, members, maps, balanced subsets and hidden failures."""

import datetime as dt

from pydantic import BaseModel, Field

from service.clusters import AttributeMakeUp, ClusterSettings, Method, SubsetSummary
from service.clusters.results import SlicePart, SliceVerdict
from service.store.cluster_runs import Status
from service.workflows.ingest.schemas import EmbeddedCase

MAX_MAP_POINTS = 25_000


class RunState(BaseModel):
    run_id: str
    status: Status
    method: Method
    encoder: str
    stage: str | None = Field(description="The worker's current step.")
    progress: float = Field(description="The completed fraction, from 0 to 1.")
    error: str | None
    created_at: dt.datetime


class RunList(BaseModel):
    runs: list[RunState] = Field(description="Newest first.")


class Assignment(BaseModel):
    run_id: str
    assigned: int = Field(description="Cases added to the run's clusters or to its noise.")
    without_embedding: int = Field(
        description="Cases not assigned, for lack of an embedding by the run's encoder."
    )
    out_of_scope: int = Field(description="Cases not assigned, because they are out of scope.")
    warnings: list[str]


class ProxyGroup(BaseModel):
    """One cluster. Clusters are numbered from 0, in descending order of patient count."""

    id: int
    size: int = Field(description="The number of cases.")
    n_patients: int = Field(description="Distinct patients. An image without a patient id counts as one.")
    stability: float = Field(
        description="Mean Jaccard index with its best match in reruns on 80% of the patients. "
        "Below 0.5, most of the cluster is not reproduced."
    )
    typical: list[EmbeddedCase] = Field(description="Its most typical cases, each of a different patient.")


class Clusters(RunState):
    """A finished run. Its counts of cases and patients are current."""

    settings: ClusterSettings = Field(
        description="The requested settings, with the method's choices filled in."
    )
    n: int
    n_patients: int = Field(description="Distinct patients. An image without a patient id counts as one.")
    unassigned: int = Field(description="Cases in no cluster.")
    mapped_patients: int = Field(description="Other patients get the coordinates of their nearest neighbour.")
    agreement: float | None = Field(
        description="Adjusted Rand index between reruns on 80% of the patients. Null with under two clusters."
    )
    clusters: list[ProxyGroup]
    notes: list[str] = Field(description="They include the `warnings`.")
    warnings: list[str] = Field(description="The cases that are left out, and any reason to run again.")
    stale: bool = Field(description="Whether cases were added after the run and are not yet assigned.")
    new_cases: int
    assignable: int = Field(description="The new cases that have an embedding by the run's encoder.")
    out_of_scope: int = Field(description="Cases excluded because they are not retina photographs.")
    without_embedding: int = Field(
        description="Cases excluded for lack of an embedding by the run's encoder."
    )
    attributes: dict[str, AttributeMakeUp] = Field(description="Their composition. They are not run inputs.")


class Member(EmbeddedCase):
    cluster: int = Field(description="Noise is -1.")
    x: float
    y: float


class Drawn(Member):
    weight: float = Field(description="Weights have equal sums per cluster, and per patient in a cluster.")


class BalancedSubset(SubsetSummary):
    run_id: str
    items: list[Drawn]


class MapAttribute(BaseModel):
    groups: list[str]
    codes: list[int] = Field(description="For each point, its index in `groups`, or -1 if unknown.")


class ClusterMap(BaseModel):
    """Every list has one element for each point."""

    run_id: str
    total: int = Field(description=f"The run's cases. Above {MAX_MAP_POINTS:,}, points are a random sample.")
    model: str | None = Field(description="The model that produced `score`.")
    threshold: float | None = Field(description="Null if the policy has a threshold for each group.")
    warning: str | None
    id: list[str]
    image: list[str]
    cluster: list[int]
    x: list[float]
    y: list[float]
    label: list[int | None]
    score: list[float | None]
    status: list[str | None] = Field(
        description="As in a prediction. Only a case that is `ok` has a decision."
    )
    decision: list[bool | None] = Field(description="Whether the case is flagged at its current threshold.")
    attributes: dict[str, MapAttribute]


class HiddenFailure(BaseModel):
    """The worst slice that the search found, measured on held-out patients."""

    verdict: SliceVerdict
    summary: str
    size: int = Field(description="Cases in the slice, with or without a label.")
    typical: list[str] = Field(description="The ids of its most typical cases, each of a different patient.")
    n_searched: int = Field(description="Labelled cases that the search used.")
    inside: SlicePart | None
    outside: SlicePart | None
    p_value: float | None = Field(description="Two-sided, for equal AUC inside and outside.")
    model: str
    model_version: str | None
    warning: str | None
    encoder: str
    cases: list[str] = Field(description="The ids of the slice's cases. Empty unless it is confirmed.")
