import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from service.clusters.stability import compute_agreements, compute_stability


def test_stability_is_the_mean_jaccard_index_with_the_best_match_that_is_not_noise():
    clusters = np.array([0, 0, 0, 0, 1, 1, -1])
    reruns = [
        (np.array([0, 1, 2, 4, 5, 6]), np.array([1, 1, 0, 0, 0, 0])),  # best matches: 2 of 3, and 2 of 4
        (np.array([0, 1, 2, 3, 4, 5]), np.array([0, 0, 0, 0, -1, -1])),  # 4 of 4, and none
    ]
    assert compute_stability(clusters, reruns) == pytest.approx([(2 / 3 + 1) / 2, (2 / 4 + 0) / 2])


def test_agreement_is_measured_on_the_points_that_reruns_share():
    reruns = [(np.arange(6), np.array([5, 0, 0, 1, 1, 1])), (np.arange(1, 7), np.array([2, 2, 2, 0, 0, 7]))]
    assert compute_agreements(reruns) == [adjusted_rand_score([0, 0, 1, 1, 1], [2, 2, 2, 0, 0])]
