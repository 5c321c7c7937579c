"""Do 95% intervals hold the true difference 95% of the time? Every trial draws new images and trains new seeds."""

from collections import Counter

import numpy as np
import pytest

from shipbench.evaluation.scores import score
from shipbench.statistics.bootstrap import Bootstrap
from shipbench.statistics.intervals import combine

METRICS = ("AP", "AP50", "AP75", "precision", "recall", "F1", "VOC_AP50")
SKILLS = (0.0, 0.3)
SEED_NOISE = (0.1, 0.3)  # unequal, which is the hard case for a t interval; the larger outweighs the images' noise


def true_differences(world, scenes):
    """On a vast test set: without seed noise, and averaged over it by Gauss-Hermite quadrature."""
    population = world(10**6, scenes=scenes)
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)

    def mean_scores(skill, noise):
        runs = [score(population.run(skill + noise * node), "all-point") for node in nodes]
        return np.average([[run[metric] for metric in METRICS] for run in runs], axis=0, weights=weights)

    steady = mean_scores(SKILLS[1], 0) - mean_scores(SKILLS[0], 0)
    noisy = mean_scores(SKILLS[1], SEED_NOISE[1]) - mean_scores(SKILLS[0], SEED_NOISE[0])
    return dict(zip(METRICS, steady, strict=True)), dict(zip(METRICS, noisy, strict=True))


def coverage(world, trials, metrics, seed_counts, population):
    """The share of intervals that hold the truth, by metric and case."""
    steady, noisy = true_differences(world, population)
    covered = Counter()
    for trial in range(trials):
        test_set = world(trial)
        bootstrap = Bootstrap(list(test_set.groups), test_set.groups, resamples=200, seed=trial)
        # For each row: one run without seed noise, then the noisy seeds.
        tables = [
            [test_set.run(skill), *test_set.seeds(skill, max(seed_counts), noise)]
            for skill, noise in zip(SKILLS, SEED_NOISE, strict=True)
        ]
        rows = [[bootstrap.resample(table, metrics) for table in row] for row in tables]
        cases = {"no noise": (slice(1), steady)} | {f"seeds {n}": (slice(1, n + 1), noisy) for n in seed_counts}
        for metric in metrics:
            for case, (runs, truth) in cases.items():
                a, b = ([run[metric] for run in row[runs]] for row in rows)
                gap = combine([(1, b), (-1, a)])
                covered[metric, case] += gap.low <= truth[metric] <= gap.high
    return {key: count / trials for key, count in covered.items()}


def test_intervals_cover_the_truth_and_one_noisy_seed_does_not(world):
    found = coverage(world, 200, ("AP50",), (1, 2), population=10_000)
    assert 0.91 <= found["AP50", "no noise"] <= 0.985
    assert found["AP50", "seeds 2"] >= 0.92
    assert found["AP50", "seeds 1"] < 0.85


@pytest.mark.slow
def test_coverage_in_2000_trials(world):
    found = coverage(world, 2000, METRICS, (1, 2, 3, 5), population=100_000)
    for metric in METRICS:
        print(f"{metric:<10}", *(f"{case}: {share:.2%} " for (name, case), share in found.items() if name == metric))
    for metric in METRICS:
        assert 0.93 <= found[metric, "no noise"] <= 0.97
        assert min(found[metric, f"seeds {count}"] for count in (2, 3, 5)) >= 0.93
