"""The entry point of a cluster run: input validation and the result type."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from service.audit.data.cohort import Integers
from service.clusters.model import ClusterModel, Members
from service.clusters.points import build_points, check_distinct_points, validate_embeddings
from service.clusters.progress import ProgressCallback, ignore_progress
from service.clusters.results import RunSummary
from service.clusters.settings import ClusterSettings
from service.clusters.summary import summarize_run
from service.errors import TooLargeError

MIN_POINTS = 20
MAX_TSNE_POINTS = 100_000


@dataclass(frozen=True)
class ClusterRun:
    """Store `summary` as JSON, `members` by case, and `model.to_arrays()` to assign cases later."""

    summary: RunSummary
    members: Members
    model: ClusterModel


def find_clusters(
    embeddings: ArrayLike,
    patients: Integers | None = None,
    settings: ClusterSettings | None = None,
    progress: ProgressCallback = ignore_progress,
) -> ClusterRun:
    """Return the cases' clusters and map positions. The result is independent of row order.

    Args:
        embeddings: one row for each case, all from one encoder.
        patients: a code for each case, -1 where unknown. A patient's cases share a cluster and a position.
        settings: the method and its parameters.
        progress: called with the stage and the completed fraction, many times per second; it may raise to cancel.

    Raises:
        InvalidInputError: the embeddings are ragged or not finite, or fewer than 20 patients differ.
        TooLargeError: there are too many patients for `tsne-dbscan`.
    """
    settings = settings or ClusterSettings()
    progress("Reading embeddings", 0)
    vectors = validate_embeddings(embeddings)
    points = build_points(vectors, patients)
    check_distinct_points(points, MIN_POINTS, "Clustering")
    if settings.method == "tsne-dbscan" and len(points) > MAX_TSNE_POINTS:
        raise TooLargeError(
            f"tsne-dbscan takes at most {MAX_TSNE_POINTS:,} patients, and there are {len(points):,}. "
            "Use the default method, split-kmeans."
        )

    # Imported lazily, so that a process that only reads results does not import scikit-learn and numba.
    from service.clusters.fitting import fit_run

    result = fit_run(points.vectors, settings, progress)
    summary = summarize_run(result, points, vectors, settings)
    progress("Done", 1)
    members = Members(result.clusters[points.point_indices], result.positions[points.point_indices])
    return ClusterRun(summary, members, result.model)
