"""The commands, end to end on a GPU."""

import pytest
import torch

import shipbench


def test_a_study_runs_and_is_timed_again_on_the_gpu_and_the_cpu(draw_shapes, tmp_path):
    data, study, out = draw_shapes(tmp_path / "shapes", 24), tmp_path / "study.yaml", tmp_path / "out"
    study.write_text("rows: [yolox-tiny]\nrecipe: {size: 128, images: 800, batch: 4, mosaic: 0}\n")
    outcome = shipbench.run(study, data=data, out=out, quiet=True)
    [row] = outcome.results.to_dict("records")
    assert not outcome.failed
    assert row["hardware"] == row["train_hardware"] == torch.cuda.get_device_name()
    assert row["AP50"] >= 0.9

    [here], [there] = (shipbench.speed(out / "yolox-tiny", device=device).as_json() for device in ("cuda", "cpu"))
    assert here["AP"] == pytest.approx(row["AP"], abs=1e-6)
    assert there["AP"] == pytest.approx(row["AP"], abs=0.05)
    assert here["peak_memory_mb"] > 2 * row["params"] / 1e6
