import pytest

import shipbench
from shipbench import InputError


def test_evaluate_and_compare_take_a_row_or_a_run_for_its_predictions(output):
    folder = output({"yolox-tiny": 40, "afmsffnet": 60}, seeds=(0, 1))
    truth = folder / "truth.json"
    assert shipbench.evaluate(folder / "afmsffnet", truth).recall == 60 / 80
    assert shipbench.compare(folder / "yolox-tiny", folder / "runs/run1-1", truth)["recall"].value == pytest.approx(
        21 / 80
    )
    with pytest.raises(InputError, match="afmsffnet"):
        shipbench.evaluate(folder / "afmsfnet", truth)
    with pytest.raises(InputError, match="holds 4 runs"):
        shipbench.evaluate(folder, truth)
