import numpy as np
import pytest
from scipy.stats.contingency import association, crosstab

from service.audit import Categories
from service.clusters import compute_composition


def build_sex_attribute(codes):
    return {"sex": Categories(np.array(codes), ("F", "M"))}


def test_each_patient_has_unit_weight_regardless_of_case_count():
    clusters = np.array([0, 0, 0, 0, 0, 1, 1, 1, -1])
    patients = np.array([0, 0, 0, 0, 1, 2, 3, 4, 5])
    actual = compute_composition(clusters, build_sex_attribute([0, 0, 0, 0, 1, 1, 1, -1, -1]), patients)[
        "sex"
    ]
    assert [(entry.cluster, entry.n_patients, entry.shares) for entry in actual.clusters] == [
        (-1, 0, {}),
        (0, 2, {"F": 0.5, "M": 0.5}),
        (1, 2, {"F": 0, "M": 1}),
    ]
    assert (actual.n_patients, actual.shares, actual.purity.value) == (4, {"F": 0.25, "M": 0.75}, 3 / 4)


def test_chance_value_and_p_value_come_from_permuting_patients():
    # Of the six ways to split F F M M into two pairs, two have a purity of 1 and four have a purity of 0.5.
    patients = np.repeat(np.arange(4), 10)
    actual = compute_composition(patients // 2, build_sex_attribute(patients // 2), patients)["sex"]
    assert actual.purity.value == pytest.approx(1)
    assert actual.purity.chance == pytest.approx((2 * 1 + 4 * 0.5) / 6, abs=0.03)
    assert actual.p_value == pytest.approx(2 / 6, abs=0.05)


def test_cases_of_one_patient_are_permuted_together():
    # The patients are F, M, half F and half F. Two of the six splits into pairs put F with M, for a purity of 0.5.
    # The other four pair each with a mixed patient, for (1.5 + 1.5) / 4.
    patients = np.repeat(np.arange(4), 2)
    actual = compute_composition(patients % 2, build_sex_attribute([0, 0, 1, 1, 0, 1, 1, 0]), patients)["sex"]
    assert actual.purity.chance == pytest.approx((2 * 0.5 + 4 * 0.75) / 6, abs=0.02)
    assert actual.p_value == pytest.approx(4 / 6, abs=0.05)


def test_purity_equals_chance_if_every_patient_has_both_values():
    patients = np.repeat(np.arange(30), 2)
    actual = compute_composition(patients % 3, build_sex_attribute([0, 1] * 30), patients)["sex"]
    assert (actual.purity.value, actual.purity.chance, actual.p_value) == pytest.approx((0.5, 0.5, 1))


def test_cramers_v_matches_scipy_on_the_audit_age_bands():
    rng = np.random.default_rng(0)
    clusters = rng.integers(5, size=300)
    ages = rng.uniform(15, 40, 300) + 4 * clusters
    actual = compute_composition(clusters, {"age": ages})["age"]
    assert list(actual.shares) == ["15-29", "30-44", "45-59"]
    assert actual.cramers_v.value == pytest.approx(association(crosstab(clusters, ages // 15).count))
    assert actual.p_value == 1 / 1000


def test_constant_attribute_gets_a_reason_and_all_missing_attribute_is_omitted():
    actual = compute_composition(
        np.array([0, 0, 1, 1]), build_sex_attribute([1, 1, 1, -1]) | {"age": np.full(4, np.nan)}
    )
    assert list(actual) == ["sex"]
    assert actual["sex"].purity is None
    assert "one value" in actual["sex"].reason


def test_paired_eyes_without_ids_do_not_inflate_the_false_positive_rate():
    def compute_p_value(seed):
        rng = np.random.default_rng(seed)
        clusters, sex = (np.repeat(rng.integers(0, category_count, 150), 2) for category_count in (8, 2))
        return compute_composition(clusters, {"sex": Categories(sex, ("F", "M"))})["sex"].p_value

    # At the 5% level, more than 4 of 20 has a probability of 0.003.
    assert sum(compute_p_value(seed) < 0.05 for seed in range(20)) <= 4
