"""A user's project around the detector in tiny.py. The tests of the gate and of Slurm load it too."""

import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import yaml

from shipbench.records.folder import OutputFolder
from shipbench.sweep.plan import RunOptions, make_plan
from shipbench.sweep.progress import make_console

STEPS = 12


class Project:
    steps = STEPS

    def __init__(self, root, data, *labels, **recipe):
        self.root, self.data, self.study, self.out = root, data, root / "study.yaml", OutputFolder(root / "out")
        self.recipe = {"images": 4 * STEPS, "batch": 4, "size": 128, "crop": 64, "ema": 0.2} | recipe
        root.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("tiny.py"), root)
        self.write(*map(self.row, labels))

    @staticmethod
    def row(label, **options):
        return {"name": label, "factory": "tiny:build", "options": {"label": label, **options}}

    def write(self, *rows):
        study = {"data": str(self.data), "split": "given", "recipe": self.recipe, "rows": list(rows)}
        self.study.write_text(yaml.safe_dump(study))

    def edit(self, file, old, new):
        text = (self.root / file).read_text()
        assert old in text
        (self.root / file).write_text(text.replace(old, new, 1))

    def plan(self, executor, out=None):
        return make_plan(RunOptions(self.study, out=out or self.out.root), executor, make_console(quiet=True))

    def command(self, *arguments, prefix=()):
        """`shipbench run`, started in a process group of its own, as a shell would."""
        words = [*prefix, sys.executable, "-P", "-m", "shipbench", "run", self.study, "--out", self.out.root]
        with (self.root / "output").open("a") as output:
            return subprocess.Popen(
                [*words, *arguments],
                stdout=output,
                stderr=output,
                start_new_session=True,
                # Tests that run as a background job inherit an ignored SIGINT, and would pass it on.
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return (self.root / "output").read_text()

    def pause(self, label):
        (self.root / f"paused-{label}").unlink(missing_ok=True)
        (self.root / f"pause-{label}").touch()

    def paused(self, label):
        """Wait until the row stands still half way through its training. Returns the id of its process."""
        file = self.root / f"paused-{label}"
        return int(self.until(lambda: file.exists() and file.read_text()))

    def release(self, label):
        (self.root / f"pause-{label}").unlink()

    def steps_taken(self, label):
        return len((self.root / f"steps-{label}").read_text().split())

    def predictions(self, folder=None):
        folder = folder or self.out
        return {
            entry.row: (folder.run(entry.key) / "predictions.json").read_bytes() for entry in folder.manifest().entries
        }

    def until(self, condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, (self.root / "output").exists() and self.output
            time.sleep(0.05)
        return value
