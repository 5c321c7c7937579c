"""Coverage and power on a model of the noise that was measured on SSDD, in points of AP.

A run's score is its overall luck, plus its own luck on each scene, plus its row's skill on each scene.
"""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats

from shipbench.statistics.bootstrap import Bootstrap, Resampled
from shipbench.statistics.decisions import Hypothesis
from shipbench.statistics.intervals import combine

SCENES, EFFECTIVE = 149, 22
CLAIM = 1.6
CASES = {
    "variants": {"luck": 0.57, "on_scenes": 0.69},
    "no overall luck": {"luck": 0, "on_scenes": 0.69},
    "much overall luck": {"luck": 2, "on_scenes": 0.69},
    "families": {"luck": 0.5, "on_scenes": 0.57, "skill": 0.52},
    "one row three times as noisy": {"luck": 0.57, "on_scenes": 0.69, "noisier": 3},
    "a shared seed effect": {"luck": 0.57, "on_scenes": 0.69, "shared": 0.57},
}


@cache
def scene_deviations():
    """Log-normal, and so unequal that they are worth `EFFECTIVE` equal scenes. Their squares sum to 1."""

    def shares(sigma):
        variances = np.exp(sigma * stats.norm.ppf((np.arange(SCENES) + 0.5) / SCENES))
        return variances / variances.sum()

    return np.sqrt(shares(optimize.brentq(lambda sigma: 1 / (shares(sigma) ** 2).sum() - EFFECTIVE, 0.1, 5)))


@cache
def extra_draws(seed):
    return Bootstrap([str(scene) for scene in range(SCENES)], {}, 500, seed).weights(np.arange(500)) - 1.0


def rows_of(rng, *, luck, on_scenes, skill=0, noisier=1, shared=0, rows=2, seeds=15):
    """Rows whose true scores are equal. The first is the noisier."""
    scale = np.r_[noisier, np.ones(rows - 1)][:, None]
    parts = on_scenes * scale[..., None] * rng.normal(size=(rows, seeds, SCENES))
    parts = (parts + skill * rng.normal(size=(rows, 1, SCENES))) * scene_deviations() / 100
    values = parts.sum(axis=2) + (luck * scale * rng.normal(size=(rows, seeds)) + shared * rng.normal(size=seeds)) / 100
    draws = values[..., None] + parts @ extra_draws(int(rng.integers(20)))
    return [[Resampled(*run, SCENES) for run in zip(*row, strict=True)] for row in zip(values, draws, strict=True)]


def shares(case, trials, counts=(2, 3, 5, 10, 15)):
    """A true gain shifts the interval and leaves its width, so one trial serves for every gain."""
    rng, found, claim = np.random.default_rng(0), Counter(), Hypothesis(CLAIM / 100)
    for _ in range(trials):
        a, b = rows_of(rng, **CASES[case], seeds=max(counts))
        gaps = {count: combine([(1, b[:count]), (-1, a[:count])]) for count in counts}
        looks = [gap for count, gap in gaps.items() if count >= 5]
        gaps["stopping"] = next((gap for gap in looks if gap.half_width < claim.narrow), looks[-1])
        for design, gap in gaps.items():
            low, high = gap.low, gap.high
            found["coverage", design] += low <= 0 <= high
            found["power 1.6", design] += low + 0.016 > 0
            found["power 2.3", design] += low + 0.023 > 0
            found["no gain is refuted", design] += high < claim.size
            found["gain is supported", design] += claim.rule(low + claim.size, high + claim.size) == "supported"
        found["seeds", "stopping"] += gaps["stopping"].seeds
    return {key: count / trials for key, count in found.items()}


def test_five_seeds_cover_the_truth_and_find_the_papers_gains():
    found = shares("variants", 600, counts=(5,))
    assert 0.93 <= found["coverage", 5] <= 0.985
    assert found["power 2.3", 5] >= 0.88


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_coverage_and_power_in_10000_trials(case):
    found = shares(case, 10_000)
    for check in dict.fromkeys(check for check, _ in found):
        print(f"\n{case}, {check}:", *(f"{key[1]}: {share:.4f} " for key, share in found.items() if key[0] == check))
    assert min(share for (check, _), share in found.items() if check == "coverage") >= 0.94
    if case == "variants":
        assert found["power 1.6", 5] >= 0.65
        assert found["power 2.3", 5] >= 0.90
        assert found["power 1.6", 10] >= 0.90
        assert min(found["power 1.6", "stopping"], found["no gain is refuted", "stopping"]) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("noisier", "least"), [(1, 0.94), (3, 0.8)])
def test_coverage_of_provisional_intervals(noisier, least):
    rng, covered, trials = np.random.default_rng(0), 0, 10_000
    for _ in range(trials):
        rows = rows_of(rng, **CASES["variants"], noisier=noisier, rows=8, seeds=2)
        gap = combine([(1, rows[1]), (-1, rows[0])], rows)
        covered += gap.low <= 0 <= gap.high
    print(f"\n8 variants with 2 seeds, one {noisier} times as noisy: coverage {covered / trials:.4f}")
    assert covered / trials >= least
