import pytest

import shipbench


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"executor": "local", "partition": "gpu"}, "Add --executor slurm"),
        ({"executor": "pbs"}, "Choose from: local, slurm"),
        ({"time": 0}, "--time: 0 is too few"),
        ({"memory": "lots"}, "such as 16G"),
        ({"partition": "gpu\necho"}, "not a partition's name"),
        ({"sbatch": ["account=lab\necho"]}, "not an option such as"),
        ({"device": "cuda:1"}, "Slurm chooses"),
        ({"device": "cpu", "gpus": 1}, "contradicts"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(options, message):
    with pytest.raises(shipbench.InputError, match=message):
        shipbench.run("table3", **{"executor": "slurm"} | options)


def test_a_machine_without_slurm_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(shipbench.InputError, match="login node"):
        shipbench.run("table3", executor="slurm")
