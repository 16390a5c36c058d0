import numpy as np

from service.models import Head
from training.clip.scope import fit_scope


def sample_near_axis(axis, noise_scale, point_count, seed):
    points = np.eye(16)[axis] + np.random.default_rng(seed).normal(scale=noise_scale, size=(point_count, 16))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def test_scope_accepts_points_near_any_training_cluster_and_rejects_distant_ones():
    head = Head(
        np.zeros(16),
        0.0,
        fit_scope(np.vstack([sample_near_axis(0, 0.01, 300, 0), sample_near_axis(1, 0.01, 100, 1)])),
    )
    # Distance grows with noise_scale^2: to about 2 medians here, and 100 in the next assertion.
    assert head(
        np.vstack([sample_near_axis(0, 0.015, 200, 2), sample_near_axis(1, 0.015, 200, 3)])
    ).in_scope.all()
    assert not head(
        np.vstack([sample_near_axis(0, 0.1, 200, 4), sample_near_axis(2, 0.01, 200, 5)])
    ).in_scope.any()
