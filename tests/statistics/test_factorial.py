from itertools import product

import pytest

from shipbench.statistics.evidence import Evidence, contrasts, effects

DESIGN = {str(levels): dict(zip("ABC", levels, strict=True)) for levels in product([False, True], repeat=3)}


def ablate(test_set, skill, seeds=3):
    runs = {row: test_set.seeds(skill(**levels), seeds, noise=0.05) for row, levels in DESIGN.items()}
    return effects(Evidence(runs, test_set.groups, resamples=200), DESIGN, "AP50")


def established(found):
    return [effect.factors for effect in found if effect.established]


def test_effects_by_hand():
    cost = {row: 5 + 2 * on["A"] + 3 * on["B"] + 4 * on["A"] * on["B"] for row, on in DESIGN.items()}
    found = {
        "".join(key): sum(w * cost[row] for row, w in weights.items()) for key, weights in contrasts(DESIGN).items()
    }
    assert found == {"A": 4, "B": 5, "C": 0, "AB": 4, "AC": 0, "BC": 0, "ABC": 0}


def test_a_planted_effect_is_recovered_and_the_absent_ones_are_not_reported(world):
    found = ablate(world(0), lambda **on: 0.5 * on["B"])
    assert established(found) == [("B",)]
    vast = world(1, scenes=10_000)
    truth = Evidence({"on": [vast.run(0.5)], "off": [vast.run(0)]}, resamples=100).difference("on", "off", "AP50")
    assert truth.value == pytest.approx(found[1].estimate.value, abs=found[1].estimate.high - found[1].estimate.value)


def test_a_planted_interaction_is_recovered(world):
    assert established(ablate(world(0), lambda **on: 0.5 * (on["A"] == on["C"]))) == [("A", "C")]


def test_nothing_is_reported_where_nothing_was_planted(world):
    assert sum(bool(established(ablate(world(trial, scenes=60), lambda **on: 0, 2))) for trial in range(20)) <= 2


def test_one_seed_establishes_nothing(world):
    found = ablate(world(0), lambda **on: 2 * on["B"], seeds=1)
    assert found[1].p < 0.001
    assert established(found) == []


def test_an_incomplete_design_has_no_effects(world):
    assert contrasts(dict(list(DESIGN.items())[1:])) == {}
    assert effects(Evidence({row: [world(0, scenes=9).run(0)] for row in list(DESIGN)[1:]}), DESIGN, "AP") == ()
