"""Measure how often masked tables prove one patient's label or decision, in one file and between two.

python -m benchmarks.disclosure
"""

from itertools import product

from tests.reports.recovery import LAYOUTS, make_trial, recover_outcomes

SEED_COUNT = 50
FIRST_SEED = 1000  # The tests use lower seeds.


def main():
    seeds = range(FIRST_SEED, FIRST_SEED + SEED_COUNT)
    trials = [make_trial(layout, 1, seed) for layout, seed in product(LAYOUTS, seeds)]
    for name, two_files in ("One file", False), ("Two files", True):
        recovered_count = sum(bool(recover_outcomes(trial, two_files=two_files)) for trial in trials)
        print(f"{name}: {recovered_count} of {len(trials)}")


if __name__ == "__main__":
    main()
