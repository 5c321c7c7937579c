from types import SimpleNamespace

import pandas as pd
import pytest

from shipbench.commands.run_studies import run_every_study
from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.sweep.plan import RunOptions
from shipbench.sweep.progress import make_console
from shipbench.sweep.sweep import SweepResult


@pytest.fixture
def command():
    """It notes what it is asked to run, and lacks the dataset of table7."""
    asked = {}

    def run(choices, share):
        if choices.study == "table7":
            raise MissingDataset("Run `shipbench fetch sar-ship-dataset`.")
        asked[choices.study] = (choices, share)
        return SweepResult(choices.out, pd.DataFrame({"model": choices.models}))

    return SimpleNamespace(run=run, asked=asked, dry_run=True, console=make_console())


def test_each_study_keeps_its_own_rows_and_a_missing_dataset_is_named(command, tmp_path, capsys):
    outcome = run_every_study(command, RunOptions("all", models=["ssd", "eca"], out=tmp_path), None)
    assert outcome.results.to_numpy().tolist() == [["table3", "ssd"], ["table6", "eca"], ["ship-fire", "ssd"]]
    choices, share = command.asked["table6"]
    assert (choices.out, share) == (tmp_path / "table6-quick", tmp_path)
    assert list(outcome.skipped) == ["table7"]
    assert "table7 was skipped: Run `shipbench fetch sar-ship-dataset`." in capsys.readouterr().err


def test_a_row_that_no_study_has_is_refused(command):
    with pytest.raises(InputError, match="Did you mean 'afmsffnet'"):
        run_every_study(command, RunOptions("all", models=["afmsfnet"]), None)


def test_data_that_was_asked_for_is_never_skipped(command):
    with pytest.raises(MissingDataset):
        run_every_study(command, RunOptions("all", data="sar-ship-dataset", models=["ssd"]), None)
