import numpy as np
import pytest
from pydantic import ValidationError

from service.clusters import ClusterSettings, find_clusters, run
from service.errors import InvalidInputError, TooLargeError
from tests.clusters.synthetic import make_blobs

VALID_EMBEDDINGS = make_blobs([40])[0]


@pytest.mark.parametrize(
    ("embeddings", "message"),
    [
        (VALID_EMBEDDINGS[:19], "at least 20 different patients, and these 19 cases reduce to 19"),
        (VALID_EMBEDDINGS[[0] * 100], "100 cases reduce to 1: .* identical images"),
        (np.zeros((50, 8)), "50 cases reduce to 1"),
        (1 + 1e-6 * VALID_EMBEDDINGS.clip(-1, 1), "identical up to rounding error"),
        ([[1.0, 2.0], [3.0]] * 20, "differ in length"),
        (np.empty((0, 8)), "one row for each case"),
        (np.ones(40), "one row for each case"),
        ([["a", "b"]] * 40, "must be numbers"),
    ],
)
def test_invalid_embeddings_are_rejected_with_the_cause(embeddings, message):
    with pytest.raises(InvalidInputError, match=message):
        find_clusters(embeddings)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_non_finite_rows_are_listed(value):
    embeddings = VALID_EMBEDDINGS.astype(float)
    embeddings[[2, 30], 5] = value
    with pytest.raises(InvalidInputError, match="NaN, infinity") as error:
        find_clusters(embeddings)
    assert error.value.problems == ["Row 3 is invalid.", "Row 31 is invalid."]


def test_minimum_size_counts_patients_not_images():
    with pytest.raises(InvalidInputError, match="40 cases reduce to 4"):
        find_clusters(VALID_EMBEDDINGS, np.arange(40) % 4)


def test_patients_must_have_one_entry_per_case():
    with pytest.raises(InvalidInputError, match=r"`patients` has shape \(39,\); expected \(40,\)"):
        find_clusters(VALID_EMBEDDINGS, np.arange(39))


def test_repeated_embeddings_yield_no_more_clusters_than_distinct_images():
    rounding = np.random.default_rng(0).normal(0, 1e-6, (300, 32))
    result = find_clusters(
        VALID_EMBEDDINGS[np.arange(300) % 3] + rounding, settings=ClusterSettings(subsamples=2)
    )
    assert [cluster.size for cluster in result.summary.clusters] == [100, 100, 100]


def test_cluster_count_is_reduced_with_a_note_for_few_patients():
    summary = find_clusters(VALID_EMBEDDINGS, settings=ClusterSettings(clusters=30, subsamples=2)).summary
    assert "These 40 patients support only 8 of the 30 requested clusters." in summary.notes


def test_tsne_dbscan_rejects_more_patients_than_its_limit(monkeypatch):
    monkeypatch.setattr(run, "MAX_TSNE_POINTS", 39)
    with pytest.raises(TooLargeError, match="Use the default method"):
        find_clusters(VALID_EMBEDDINGS, settings=ClusterSettings(method="tsne-dbscan"))


def test_embeddings_of_another_dimension_cannot_be_assigned():
    model = find_clusters(VALID_EMBEDDINGS, settings=ClusterSettings(subsamples=2)).model
    with pytest.raises(InvalidInputError, match="have dimension 31; expected 32"):
        model.assign_cases(VALID_EMBEDDINGS[:, 1:])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"eps": 3}, "Only the method tsne-dbscan takes eps"),
        ({"method": "tsne-dbscan", "clusters": 5}, "Only the method split-kmeans takes clusters"),
        ({"method": "tsne-dbscan", "max_clusters": 10}, r"min_clusters \(15\) is above"),
        ({"method": "tsne-dbscan", "eps": float("inf")}, "finite"),
        ({"epsilon": 3}, "Extra inputs"),
    ],
)
def test_inapplicable_or_inconsistent_settings_are_rejected(body, message):
    with pytest.raises(ValidationError, match=message):
        ClusterSettings(**body)
