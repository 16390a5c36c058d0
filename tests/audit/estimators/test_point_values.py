import numpy as np
import pytest
from fairlearn import metrics as fairlearn
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics as sklearn
from sklearn.linear_model import LogisticRegression

from tests.audit.cohorts import audit_cohort, from_counts, make_binormal_cohort, make_cohort


def approx_exact(expected):
    return pytest.approx(expected, abs=1e-9)


@pytest.fixture(params=[1, 2, 12], ids=lambda digits: f"{digits} digits")
def audited_table(request):
    rng = np.random.default_rng(request.param)
    race = rng.choice(["Asian", "Black", "White"], 900, p=[0.2, 0.3, 0.5])
    labels = (rng.random(900) < np.where(race == "Black", 0.5, 0.3)).astype(int)
    scores = np.clip(expit(rng.normal(size=900) + 1.4 * labels - 0.8).round(request.param), 0.01, 0.99)
    cohort = make_cohort(scores, labels, {"race": race.tolist()}, patients=rng.integers(0, 500, 900))
    return scores, labels, race, audit_cohort(cohort)


def test_group_metrics_match_scikit_learn(audited_table):
    all_scores, all_labels, race, result = audited_table
    subsets = [(race == name, group) for name, group in result.attributes["race"].groups.items()]
    for rows, actual in [*subsets, (slice(None), result.overall)]:
        scores, labels = all_scores[rows], all_labels[rows]
        decisions = (scores >= 0.5).astype(int)
        fpr, tpr, _ = sklearn.roc_curve(labels, scores, drop_intermediate=False)
        assert [[actual.tn, actual.fp], [actual.fn, actual.tp]] == sklearn.confusion_matrix(
            labels, decisions
        ).tolist()
        assert actual.auc.value == approx_exact(sklearn.roc_auc_score(labels, scores))
        assert actual.sensitivity.value == approx_exact(sklearn.recall_score(labels, decisions))
        assert actual.specificity.value == approx_exact(sklearn.recall_score(labels, decisions, pos_label=0))
        assert actual.ppv.value == approx_exact(sklearn.precision_score(labels, decisions))
        assert actual.npv.value == approx_exact(sklearn.precision_score(labels, decisions, pos_label=0))
        assert actual.selection_rate.value == approx_exact(decisions.mean())
        assert actual.prevalence.value == approx_exact(labels.mean())
        assert actual.mean_score == approx_exact(scores.mean())
        assert actual.partial_auc_standardized.value == approx_exact(
            sklearn.roc_auc_score(labels, scores, max_fpr=0.1)
        )
        assert actual.sensitivity_at_95_specificity.value == approx_exact(tpr[fpr <= 0.05].max())
        assert actual.calibration.brier.value == approx_exact(sklearn.brier_score_loss(labels, scores))
        assert actual.calibration.observed_expected.value == approx_exact(labels.sum() / scores.sum())
        assert set(actual.roc) <= set(zip(fpr.round(4), tpr.round(4), strict=True))
        assert (actual.roc[0], actual.roc[-1]) == ((0, 0), (1, 1))


def compute_fairlearn_gaps(labels, decisions, race):
    metrics = {
        "tpr_gap": fairlearn.true_positive_rate,
        "fpr_gap": fairlearn.false_positive_rate,
        "precision_disparity": sklearn.precision_score,
    }
    frame = fairlearn.MetricFrame(metrics=metrics, y_true=labels, y_pred=decisions, sensitive_features=race)
    return frame.difference().to_dict() | {
        "dpd": fairlearn.demographic_parity_difference(labels, decisions, sensitive_features=race),
        "deodds": fairlearn.equalized_odds_difference(labels, decisions, sensitive_features=race),
    }


def test_gaps_match_fairlearn(audited_table):
    scores, labels, race, result = audited_table
    aucs = fairlearn.MetricFrame(
        metrics=sklearn.roc_auc_score, y_true=labels, y_pred=scores, sensitive_features=race
    )
    deviations = (aucs.by_group - aucs.overall).abs()
    expected = compute_fairlearn_gaps(labels, scores >= 0.5, race) | {
        "auc_gap": aucs.difference(),
        "mad": deviations.mean(),
        "es_auc": aucs.overall / (1 + deviations.sum()),
    }
    assert {name: getattr(result.attributes["race"], name).value for name in expected} == approx_exact(
        expected
    )


def test_sweep_matches_fairlearn_at_other_thresholds(audited_table):
    scores, labels, race, result = audited_table
    point, overall = result.attributes["race"].sweep[2], result.sweep[2]
    decisions = scores >= point.threshold
    assert point.model_dump(exclude={"threshold"}) == approx_exact(
        compute_fairlearn_gaps(labels, decisions, race)
    )
    assert overall.sensitivity == approx_exact(sklearn.recall_score(labels, decisions))
    assert overall.specificity == approx_exact(sklearn.recall_score(labels, decisions, pos_label=0))
    assert 0.5 in [operating_point.threshold for operating_point in result.sweep]


def test_calibration_matches_unpenalized_logistic_regression(audited_table):
    scores, labels, _, result = audited_table
    actual = result.overall.calibration
    regression = LogisticRegression(alpha=1e-12, solver="newton-cholesky", tol=1e-12).fit(
        logit(scores)[:, None], labels
    )
    assert actual.slope.value == pytest.approx(regression.coef_.item(), abs=1e-8)
    assert actual.intercept.value == approx_exact(
        brentq(lambda a: (expit(a + logit(scores)) - labels).sum(), -5, 5)
    )
    assert sum(point.n * point.observed for point in actual.curve) == approx_exact(labels.sum())
    assert sum(point.n * point.mean_score for point in actual.curve) == approx_exact(scores.sum())


@pytest.mark.parametrize("scores", [[-2.0, 0.3, 0.1, 4.0], [0, 1, 0, 1]])
def test_non_probability_scores_have_no_calibration(scores):
    actual = audit_cohort(make_cohort(scores, [0, 0, 1, 1]), threshold=0.5).overall.calibration
    assert actual.brier.value is actual.slope.value is None
    assert "not probabilities" in actual.slope.reason


def test_scores_that_separate_the_classes_have_no_slope():
    slope = audit_cohort(make_cohort([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1])).overall.calibration.slope
    assert slope.value is None
    assert "separate" in slope.reason


def test_a_score_at_the_threshold_is_flagged():
    assert audit_cohort(make_cohort([0.5, 0.4], [1, 0])).overall.tp == 1


def test_group_without_positives_is_reported_and_excluded_from_dependent_gaps():
    race = audit_cohort(from_counts({"A": (9, 1, 0, 10), "B": (6, 4, 0, 10), "C": (0, 0, 0, 10)})).attributes[
        "race"
    ]
    assert race.groups["C"].sensitivity.value is None
    assert "positive" in race.groups["C"].sensitivity.reason
    assert race.deodds.value == approx_exact(0.9 - 0.6)
    assert (race.tpr_gap.left_out, race.fpr_gap.left_out) == (["C"], [])
    assert (race.tpr_gap.highest, race.tpr_gap.lowest) == ("A", "B")


def test_gap_is_null_with_fewer_than_two_groups():
    race = audit_cohort(from_counts({"A": (10, 0, 0, 10), "C": (0, 0, 0, 10)})).attributes["race"]
    assert race.tpr_gap.value is race.deodds.value is race.mad.value is race.es_auc.value is None
    assert "Fewer than two groups" in race.deodds.reason
    assert race.fpr_gap.value == 0


@pytest.mark.parametrize("labels", [[1], [0], [1, 1, 1], [0, 0, 0]])
def test_a_one_class_cohort_gives_nulls_with_reasons(labels):
    result = audit_cohort(make_cohort([0.7] * len(labels), labels, {"sex": ["F", "M", "F"][: len(labels)]}))
    assert result.overall.auc.value is None
    assert "No row is labelled" in result.overall.auc.reason
    assert result.verdict == "inconclusive"


def test_mean_score_does_not_overflow():
    assert audit_cohort(make_cohort([1e308, 1e308, -1.0], [1, 1, 0]), threshold=0).overall.mean_score > 6e307


def test_extreme_probabilities_get_a_finite_calibration():
    cohort = make_binormal_cohort({"A": (200, 1.2)})
    cohort.scores[:4] = [1, 0, 0, 1]
    assert 0 < audit_cohort(cohort).overall.calibration.slope.value < 1


def test_calibration_bins_have_at_least_ten_rows_despite_ties():
    # The bin edges at rows 10 and 30 fall within ties, which would isolate the rows at 0.1 and 0.6.
    scores = np.repeat([0.1, 0.5, 0.6, 0.9], [1, 19, 2, 18])
    curve = audit_cohort(make_cohort(scores, np.arange(40) % 2)).overall.calibration.curve
    assert [point.n for point in curve] == [1 + 19, 2 + 18]
