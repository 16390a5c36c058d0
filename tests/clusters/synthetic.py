import numpy as np


def make_blobs(sizes, width=32, seed=0):
    """Return shuffled unit-variance Gaussian blobs with centres about 17 apart, and each row's blob id."""
    rng = np.random.default_rng(seed)
    blob_ids = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(0, 12 / width**0.5, (len(sizes), width))
    return (centres[blob_ids] + rng.normal(size=(len(blob_ids), width))).astype(np.float32), blob_ids


def compute_purity(clusters, groups):
    return sum(np.bincount(groups[clusters == cluster_id]).max() for cluster_id in np.unique(clusters)) / len(
        groups
    )
