"""Baseline implementations for benchmarks: audits with Fairlearn, and clustering with scikit-learn."""

from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import precision_score, roc_auc_score

METRICS = {
    "auc": lambda labels, _decisions, scores: roc_auc_score(labels, scores),
    "sensitivity": true_positive_rate,
    "false_positive_rate": false_positive_rate,
    "ppv": lambda labels, decisions: precision_score(labels, decisions, zero_division=0),
    "selection_rate": selection_rate,
}


def run_fairlearn_audit(frame, attributes, resamples=None):
    """Return the gaps in `METRICS` for each attribute. Also bootstrap intervals if `resamples` is given."""
    scores = frame["score"].to_numpy()
    return [
        MetricFrame(
            metrics=METRICS,
            y_true=frame["label"].to_numpy(),
            y_pred=(scores >= 0.5).astype(int),
            sensitive_features=frame[name].to_numpy(),
            sample_params={"auc": {"scores": scores}},
            n_boot=resamples,
            ci_quantiles=[0.025, 0.975] if resamples else None,
            random_state=0,
        ).difference()
        for name in attributes
    ]


def run_scikit_learn_clustering(embeddings):
    """Return positions and labels from one t-SNE and one DBSCAN run, with the paper's parameters for NIH."""
    positions = TSNE(random_state=0, n_jobs=-1).fit_transform(embeddings)
    return positions, DBSCAN(eps=3, min_samples=40, n_jobs=-1).fit_predict(positions)
