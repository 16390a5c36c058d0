"""Cohort factories for the audit tests."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from service.audit import AuditSettings, Categories, Cohort, run_audit, run_comparison


def make_categories(values):
    names = tuple(dict.fromkeys(value for value in values if value is not None))
    return Categories(np.array([-1 if value is None else names.index(value) for value in values], int), names)


def make_cohort(scores, labels, attributes=None, **columns):
    """Return a cohort, by default with one patient per row. An attribute is a float array or a list of names."""
    attributes = {
        name: make_categories(values) if isinstance(values, list) else values
        for name, values in (attributes or {}).items()
    }
    columns = {"patients": np.arange(len(scores))} | columns
    columns = {name: None if values is None else np.asarray(values) for name, values in columns.items()}
    return Cohort(np.asarray(scores, float), np.asarray(labels, np.int8), attributes, **columns)


def make_binormal_cohort(groups, seed=0, **columns):
    """Return a cohort with 50% prevalence. `groups` maps each name to (row count, class separation)."""
    names = [name for name, (row_count, _) in groups.items() for _ in range(row_count)]
    separation = np.array([groups[name][1] for name in names])
    labels = np.arange(len(names)) % 2
    scores = expit(np.random.default_rng(seed).normal(size=len(names)) + separation * labels - 0.6)
    return make_cohort(scores, labels, {"race": names}, **columns)


def from_counts(groups):
    """Return a cohort in which each of `groups` has the given (tp, fn, fp, tn) at a threshold of 0.5."""
    counts = np.array(list(groups.values()))
    scores = np.repeat(np.tile([0.9, 0.1, 0.9, 0.1], len(groups)), counts.ravel())
    labels = np.repeat(np.tile([1, 1, 0, 0], len(groups)), counts.ravel())
    return make_cohort(scores, labels, {"race": np.repeat(list(groups), counts.sum(axis=1)).tolist()})


def make_irregular_cohort(seed, row_count=160):
    """Return a cohort with ties, repeated patients, missing values in every column and conflicting duplicates."""
    rng = np.random.default_rng(seed)

    def insert_missing(values, missing_value):
        return np.where(rng.random(row_count) < 0.1, missing_value, values)

    labels = rng.integers(0, 2, row_count)
    scores = np.round(expit(rng.normal(size=row_count) + labels - 0.5), rng.integers(1, 4))
    return make_cohort(
        insert_missing(scores, np.nan),
        insert_missing(labels, -1),
        {
            "race": Categories(
                insert_missing(rng.integers(0, 3, row_count), -1), ("Asian", "Black", "White")
            ),
            "age": insert_missing(rng.uniform(40, 89, row_count), np.nan),
        },
        patients=insert_missing(rng.integers(0, row_count // 2 + 1, row_count), -1),
        images=insert_missing(rng.integers(0, 3 * row_count, row_count), -1),
        dates=insert_missing(
            np.datetime64("2025-01-01") + rng.integers(0, 180, row_count), np.datetime64("NaT", "D")
        ),
        unfamiliar=rng.random(row_count) < 0.1,
    )


def take_rows(cohort, indices):
    columns = {
        name: values[indices] for name, values in vars(cohort).items() if isinstance(values, np.ndarray)
    }
    return replace(
        cohort, attributes={name: values[indices] for name, values in cohort.attributes.items()}, **columns
    )


def audit_cohort(cohort, **settings):
    return run_audit(cohort, AuditSettings(**settings))


def compare_scores(cohort, other_scores, thresholds=(None, None), threshold_overrides=None, **settings):
    audit_settings = AuditSettings(**settings)
    return run_comparison(
        cohort,
        other_scores,
        audit_settings,
        names=("CLIP", "FairCLIP"),
        thresholds=thresholds,
        threshold_overrides=threshold_overrides,
    )
