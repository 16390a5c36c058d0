"""A reduced run of benchmarks.simulation. Each limit is its target, widened by the sampling error."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, norm

from benchmarks.simulation import power as simulation_power
from benchmarks.simulation import runner as simulation
from benchmarks.simulation.errors import measure_errors
from benchmarks.simulation.scenarios import BALANCED, FAIR_POPULATIONS, SCREENING, Population

RUN_COUNT = 40
SEED = 1


def compute_min_rate(run_count, rate):
    return binom.ppf(0.001, run_count, rate) / run_count


def compute_max_rate(run_count, rate):
    return binom.isf(0.001, run_count, rate) / run_count


@pytest.fixture(scope="module")
def errors():
    populations = dict(simulation.iter_regime_scenarios(*FAIR_POPULATIONS))
    return {
        name: measure_errors(population, RUN_COUNT, SEED + index)
        for index, (name, population) in enumerate(populations.items())
    }


def test_true_metrics_match_the_binormal_model():
    true_metrics = replace(FAIR_POPULATIONS["different spreads"], regime=SCREENING).true_metrics
    assert (true_metrics["g0"]["auc"], true_metrics["g1"]["auc"]) == pytest.approx((0.92, 0.92), abs=1e-6)
    assert true_metrics["g1"]["specificity"] == pytest.approx(0.95)
    assert true_metrics["g0"]["sensitivity"] == pytest.approx(
        norm.cdf(2**0.5 * norm.ppf(0.92) - norm.ppf(0.95))
    )


def test_false_disparity_rate_is_bounded(errors):
    rates = [result.false_disparity_rate for result in errors.values()]
    assert np.mean(rates) <= simulation.MAX_FALSE_DISPARITY_RATE
    assert max(rates) <= compute_max_rate(RUN_COUNT, 0.05)


@pytest.mark.parametrize("kind", ["coverage", "comparison_coverage"])
def test_intervals_have_nominal_coverage(errors, kind):
    by_scenario = [rates for result in errors.values() if (rates := getattr(result, kind))]
    assert min(np.mean(list(rates.values())) for rates in by_scenario) >= 0.9
    for interval in by_scenario[0]:
        coverage_rates = [rates[interval] for rates in by_scenario if interval in rates]
        assert np.mean(coverage_rates) >= simulation.MIN_COVERAGE, interval


def test_chance_is_the_mean_gap_of_a_fair_model(errors):
    for gap in ("auc_gap", "mad", "tpr_gap", "fpr_gap", "deodds", "dpd", "precision_disparity"):
        ratios = [result.chance_ratios[gap] for result in errors.values() if gap in result.chance_ratios]
        assert np.mean(ratios) == pytest.approx(1, abs=simulation.CHANCE_TOLERANCE), gap


@pytest.mark.parametrize("name", simulation_power.TRIALS)
def test_verdict_rates_meet_power_targets(name):
    trial = simulation_power.TRIALS[name]
    rate = simulation_power.measure_verdict_rate(trial.population, trial.verdict, RUN_COUNT, SEED)
    assert compute_min_rate(RUN_COUNT, trial.min_rate) <= rate <= compute_max_rate(RUN_COUNT, trial.max_rate)


def test_advised_sample_size_gives_conclusive_verdicts():
    assert simulation.run_advice_scenario(
        "", simulation_power.PILOTS["two groups"], 4 * RUN_COUNT, SEED
    ).meets_target


@pytest.mark.parametrize("regime", [BALANCED, SCREENING])
def test_interval_width_for_large_groups_matches_delong(regime):
    assert (
        simulation_power.measure_delong_width_ratio(Population(regime), 10, SEED)[1]
        <= 1 + simulation.WIDTH_TOLERANCE
    )
