from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from service.errors import InvalidInputError
from tests.audit.cohorts import audit_cohort, compare_scores, make_binormal_cohort


@pytest.fixture
def unfair_cohort():
    return make_binormal_cohort({"A": (1000, 1.2), "B": (1000, 0.5)})


@pytest.fixture
def fair_scores(unfair_cohort):
    noise = np.random.default_rng(1).normal(0, 0.3, 2000)
    return expit(logit(unfair_cohort.scores) + 0.7 * unfair_cohort.labels * (np.arange(2000) >= 1000) + noise)


def test_candidate_that_closes_a_gap_is_reported_as_better(unfair_cohort, fair_scores):
    result = compare_scores(unfair_cohort, fair_scores)
    race = result.attributes["race"]
    gain = roc_auc_score(unfair_cohort.labels, fair_scores) - roc_auc_score(
        unfair_cohort.labels, unfair_cohort.scores
    )
    assert result.overall.auc.value == pytest.approx(gain, abs=1e-9)
    changes = (result.overall.auc, race.es_auc, race.mad, race.auc_gap, race.deodds, race.groups["B"].auc)
    assert {change.direction for change in changes} == {"better"}
    assert race.fpr_gap.direction == "unclear"
    assert "The AUC gap is better" in result.summary


def test_swapping_the_models_negates_the_changes(unfair_cohort, fair_scores):
    forward = compare_scores(unfair_cohort, fair_scores).attributes["race"].auc_gap
    backward = (
        compare_scores(replace(unfair_cohort, scores=fair_scores), unfair_cohort.scores)
        .attributes["race"]
        .auc_gap
    )
    assert backward.ci == pytest.approx((-forward.ci[1], -forward.ci[0]))
    assert backward.direction == "worse"


def test_auc_change_interval_approximates_paired_delong_interval(unfair_cohort, fair_scores):
    positive = unfair_cohort.labels == 1
    concordance = [
        (scores[positive, None] > scores[~positive]).astype(float)
        for scores in (fair_scores, unfair_cohort.scores)
    ]
    variance = sum((concordance[0] - concordance[1]).mean(axis=axis).var(ddof=1) / 1000 for axis in (0, 1))
    low, high = compare_scores(unfair_cohort, fair_scores).overall.auc.ci
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(variance), rel=0.05)


def test_identical_models_show_no_change(unfair_cohort):
    gap = compare_scores(unfair_cohort, unfair_cohort.scores).attributes["race"].auc_gap
    assert (gap.value, gap.direction) == (0, "unclear")
    assert -0.01 < gap.ci[0] < 0 < gap.ci[1] < 0.01


def test_only_rows_that_both_models_scored_are_used(unfair_cohort, fair_scores):
    fair_scores[:100], unfair_cohort.scores[-50:] = np.nan, np.nan
    result = compare_scores(unfair_cohort, fair_scores)
    assert result.n == result.baseline.n == result.candidate.n == 1850
    assert np.isfinite(unfair_cohort.scores[:100]).all()


def test_each_model_uses_its_default_threshold_unless_overridden(unfair_cohort, fair_scores):
    result = compare_scores(unfair_cohort, fair_scores, thresholds=(0.4, 0.6))
    assert (
        result.candidate.overall.tp
        == audit_cohort(replace(unfair_cohort, scores=fair_scores), threshold=0.6).overall.tp
    )
    assert result.baseline.threshold == 0.4
    assert (
        compare_scores(unfair_cohort, fair_scores, thresholds=(0.4, 0.6), threshold=0.3).candidate.threshold
        == 0.3
    )


def test_error_names_the_model_with_invalid_scores(unfair_cohort, fair_scores):
    with pytest.raises(InvalidInputError, match=r"For FairCLIP: .* percent"):
        compare_scores(unfair_cohort, fair_scores * 100)


def test_verification_bias_suppresses_intervals_and_directions(unfair_cohort, fair_scores):
    unfair_cohort.labels[(unfair_cohort.scores < 0.5) & (np.arange(2000) % 3 > 0)] = -1
    result = compare_scores(unfair_cohort, fair_scores)
    assert result.attributes["race"].groups["B"].auc.direction == "unclear"
    assert result.overall.auc.ci is None
    assert "verification bias" in result.summary


@pytest.mark.parametrize(
    "settings", [{"target_sensitivity": 0.9}, {"target_specificity": 0.9}, {"threshold": 0}], ids=str
)
def test_per_model_thresholds_are_rejected_with_another_threshold_setting(
    unfair_cohort, fair_scores, settings
):
    with pytest.raises(InvalidInputError, match="only one of thresholds"):
        compare_scores(unfair_cohort, fair_scores, threshold_overrides=(0.4, 0.6), **settings)
