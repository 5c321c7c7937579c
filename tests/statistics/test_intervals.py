from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from shipbench.evaluation.operating import OperatingPoint
from shipbench.evaluation.scores import score
from shipbench.evaluation.table import IOU50_RULE
from shipbench.statistics import bootstrap
from shipbench.statistics.bootstrap import Bootstrap, Resampled
from shipbench.statistics.decisions import seeds_needed
from shipbench.statistics.evidence import Evidence
from shipbench.statistics.intervals import Estimate, Noise, Spread, Term, combine, holm


def steady(*values):
    """Seeds whose scores do not depend on the images drawn."""
    return [Resampled(value, np.full(10, value), support=50) for value in values]


def test_without_image_noise_the_interval_is_welchs():
    a, b = [0.40, 0.42, 0.45], [0.47, 0.48, 0.50, 0.56]
    gap, welch = combine([(1, steady(*b)), (-1, steady(*a))]), stats.ttest_ind(b, a, equal_var=False)
    assert (gap.low, gap.high, gap.p) == pytest.approx((*welch.confidence_interval(), welch.pvalue))
    assert (gap.seeds, gap.one_seed) == (3, False)


def test_a_single_seed_in_either_row_is_flagged():
    assert combine([(1, steady(0.4, 0.5)), (-1, steady(0.3))]).one_seed


def test_the_p_value_agrees_with_the_interval():
    gap = Estimate(0.03, Noise(0.01, 200), (Term(1, Spread(1e-4, 2e-5, 2)),))
    assert (gap.p_against(gap.low), gap.p_against(gap.high)) == pytest.approx((0.05, 0.05))


def test_the_detectable_difference_is_the_textbooks_2_8_standard_errors():
    gap = Estimate(0.0, Noise(0.01, 1e6), (Term(1, Spread(3e-4, 0, 2)),))
    assert Estimate(0.0, gap.images).detectable == pytest.approx(0.028016, abs=1e-6)
    assert gap.detectable > 0.028016 * 2**0.5


def test_a_seeds_luck_on_single_images_is_counted_once():
    """Runs that differ only in such luck: the bootstrap holds all of it, so the true error is known."""
    rng, scenes, seeds = np.random.default_rng(0), 200, 40
    weights = Bootstrap([str(scene) for scene in range(scenes)], {}, 1000).weights(np.arange(1000))
    widths = []
    for luck in rng.normal(0, 0.01 / scenes**0.5, (30, seeds, scenes)):
        widths.append(combine([(1, [Resampled(run.sum(), run @ weights, scenes) for run in luck])]).half_width)
    assert np.median(widths) == pytest.approx(1.96 * 0.01 / seeds**0.5, rel=0.1)


def test_variants_with_few_seeds_pool_their_noise_and_say_so(world):
    test_set = world(0, scenes=60)
    runs = {row: test_set.seeds(0, 5, noise=0.2) for row in "abcde"}

    def gap(seeds, rival="b", variants=("abcd",)):
        few = {row: tables[:seeds] for row, tables in runs.items()}
        return Evidence(few, test_set.groups, variants=variants, resamples=200).difference("a", rival, "AP50")

    assert [gap(2).provisional, gap(5).provisional, gap(2, "e").provisional, gap(1).provisional] == [True, *[False] * 3]
    assert gap(2).pool.freedom == 4
    assert gap(5) == gap(5, variants=())


def test_a_noisy_pair_keeps_its_own_variance_in_a_quiet_pool():
    quiet, a, b = [steady(0.5, 0.501)] * 6, steady(0.4, 0.5), steady(0.5, 0.6)
    own_error = (2 * np.var([0.4, 0.5], ddof=1) / 2) ** 0.5
    assert combine([(1, b), (-1, a)], [a, b, *quiet]).half_width == pytest.approx(stats.t.ppf(0.975, 8) * own_error)


def test_the_seeds_needed_are_those_of_a_t_interval_unless_the_images_forbid():
    gap = combine([(1, steady(0.47, 0.50, 0.53)), (-1, steady(0.47, 0.50, 0.53))])
    needed = next(n for n in range(5, 999) if stats.t.ppf(0.975, min(2 * n - 2, 49)) * 0.03 * (2 / n) ** 0.5 < 0.02)
    assert seeds_needed(replace(gap, images=Noise(0, 49)), 0.02) == needed
    assert seeds_needed(replace(gap, images=Noise(0.011, 49)), 0.02) is None


def test_a_matched_operating_point_is_the_best_of_every_threshold(world):
    table = world(0, scenes=40).run(0)
    scores, hit = table.detections.scores, table.detections.hit & IOU50_RULE != 0
    curve = [(hit[scores >= least].mean(), hit[scores >= least].sum() / len(table.objects.labels)) for least in scores]
    evidence = Evidence({"row": [table]})
    assert evidence.mean("row", OperatingPoint("precision", 0.8)) == max(p for p, r in curve if r >= 0.8)
    assert evidence.mean("row", OperatingPoint("recall", 0.9)) == max(r for p, r in curve if p >= 0.9)
    assert evidence.mean("row", OperatingPoint("precision", 1.01)) == 0


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6, 0.7]) == pytest.approx([0.05, 0.12, 0.12, 0.03, 1, 1])
    assert holm([]) == []


def test_copies_are_drawn_together_and_repeats_are_kept():
    weights = Bootstrap(list("abcdef"), {"a": 7, "c": 7, "b": 1}, 2000).weights(np.arange(2000))
    assert (weights[0] == weights[2]).all()
    assert (weights[1:].sum(axis=0) == 5).all()
    assert weights.var(axis=1) == pytest.approx(5 * 0.2 * 0.8, rel=0.15)


def test_copies_add_no_certainty(world):
    twice = world(0, copied=1)
    table = twice.run(0)
    once = table.subset(table.names[:200])
    errors = [
        Evidence({"row": [matches]}, groups).estimate("row", "recall").images.error
        for matches, groups in ((once, {}), (table, twice.groups), (table, {}))
    ]
    assert errors[1] == pytest.approx(errors[0])
    assert errors[2] == pytest.approx(errors[0] / 2**0.5, rel=0.1)


def test_resamples_taken_a_few_at_a_time_give_the_same_draws(world, monkeypatch):
    table = world(0, scenes=30).run(0)
    expected = Bootstrap(table.names, {}, 200).resample(table, ["AP"])["AP"].draws
    monkeypatch.setattr(bootstrap, "CELLS_AT_ONCE", 1000)
    assert Bootstrap(table.names, {}, 200).resample(table, ["AP"])["AP"].draws == pytest.approx(expected)


def test_five_scenes_say_nothing_of_others(world):
    test_set = world(0, scenes=5, copied=1)
    evidence = Evidence({"good": [test_set.run(9)], "bad": [test_set.run(-9)]}, test_set.groups)
    gap = evidence.difference("good", "bad", "AP50")
    assert (gap.value, gap.low, gap.high, gap.p, gap.detectable) == (1, -1, 1, 1, 1)


def test_equal_runs_do_not_differ_however_few_the_scenes(world):
    table = world(0, scenes=2).run(0)
    gap = Evidence({"a": [table], "b": [table]}).difference("a", "b", "AP")
    assert (gap.low, gap.high, gap.p) == (0, 0, 1)


def test_a_subsets_estimate_is_the_mean_of_its_seeds_scores(world):
    tables, near = world(0).seeds(0, 3), {str(image) for image in range(50)}
    found = Evidence({"row": tables}, subsets={"near": near}).estimate("row", "AP75", "near")
    assert found.value == pytest.approx(np.mean([score(table.subset(near)).AP75 for table in tables]))


@pytest.mark.parametrize("question", [("row", "APl"), ("other", "AP"), ("row", "AP", "far"), ("row", "AP", "none")])
def test_what_is_undefined_has_no_estimate(world, question):
    assert Evidence({"row": [world(0, scenes=9).run(0)]}, subsets={"none": ()}).estimate(*question) is None


def test_the_leaders_are_the_best_row_and_its_ties(world):
    test_set = world(0)
    skills = {"weak": -1, "close": 0.45, "best": 0.6}
    evidence = Evidence({row: test_set.seeds(skill, 2) for row, skill in skills.items()}, test_set.groups)
    assert evidence.leaders([*skills, "failed"], "AP50") == ("best", "close")
