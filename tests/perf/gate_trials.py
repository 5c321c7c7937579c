"""Count the gate's alarms on unchanged code and on planted faults, in a scratch clone of HEAD.

    python tests/perf/gate_trials.py [--unchanged 20] [--slowed 10] [--faults 1] [--only accuracy|speed]

A CPU run repeats exactly, so each trial takes a seed that the baseline has not seen, and the trials of unchanged code
also take turns in thread count and precision, as other machines would. Every second one has a noisy neighbour.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STUDY = "regression/gate.yaml"

SLOWER = """
def _slowed(function):
    from time import thread_time

    def slowed(*arguments):
        began = thread_time()
        result = function(*arguments)
        end = began + 1.15 * (thread_time() - began)
        while thread_time() < end:
            pass
        return result

    return slowed
"""
SLOWDOWNS = {
    "inference": ("bench/inference/predictor.py", f"{SLOWER}\nPredictor.__call__ = _slowed(Predictor.__call__)"),
    "training": ("bench/training/loop.py", f"{SLOWER}\nTrainer.step = _slowed(Trainer.step)"),
}
FAULTS = {
    "boxes 1 px to the right": (
        "bench/inference/predictor.py",
        """
_sound = Predictor.__call__
Predictor.__call__ = lambda *given: [found._replace(boxes=found.boxes + [1, 0, 0, 0]) for found in _sound(*given)]
""",
    ),
    "a flip that leaves the boxes": (
        "bench/training/augmentation.py",
        """
def window(picture, shape, recipe, rng, sound=window):
    view = sound(picture, shape, recipe, rng)
    return Picture(view.pixels[:, ::-1].copy(), view.boxes, view.labels) if rng.random() < 0.5 else view
""",
    ),
    "no box loss": (
        "bench/training/loop.py",
        """
def _total(terms, sound=_total):
    return sound({name: term for name, term in terms.items() if not name.endswith("box")})
""",
    ),
}

# Bursts of random length, which take a core and sweep the caches.
NEIGHBOUR = """
import os, random, time, numpy
parent, memory = os.getppid(), numpy.ones(1 << 23)
while os.getppid() == parent:
    end = time.monotonic() + random.expovariate(2)
    while time.monotonic() < end:
        memory *= 1.0
    time.sleep(random.expovariate(3))
"""


class Clone:
    def __init__(self, scratch):
        self.scratch, self.tree = scratch, scratch / "tree"
        subprocess.run(["git", "clone", "--quiet", ROOT, self.tree], check=True)
        package = scratch / "packages" / "shipbench"
        package.mkdir(parents=True)
        folders = (self.tree / name for name in ("baselines", "datasets", "proposed", "reports"))
        for path in (*(self.tree / "bench").iterdir(), *folders):
            (package / path.name).symlink_to(path)

    def git(self, *arguments):
        author = ["-c", "user.name=trial", "-c", "user.email=trial@example.invalid"]
        subprocess.run(["git", *author, *arguments], cwd=self.tree, check=True, capture_output=True)

    def set_precision(self, precision):
        """As a commit, so that both sides of the speed check have it."""
        study = self.tree / STUDY
        lines = [line for line in study.read_text().splitlines() if not line.startswith("  precision:")]
        lines.insert(lines.index("recipe:") + 1, f"  precision: {precision}")
        study.write_text("\n".join(lines) + "\n")
        self.git("commit", "--all", "--allow-empty", "--message", precision)

    @contextmanager
    def planted(self, file, code):
        sound = (self.tree / file).read_text()
        (self.tree / file).write_text(f"{sound}\n{code}\n")
        yield
        (self.tree / file).write_text(sound)

    def gate(self, label, seed, only, threads=None, noisy=False):
        """The checks that failed."""
        environment = os.environ | {"PYTHONPATH": str(self.scratch / "packages")}
        environment |= {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "PASSIVE"} if threads else {}
        with ExitStack() as stack:
            out = stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch))
            if noisy:
                neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-c", NEIGHBOUR]))
                stack.callback(neighbour.kill)
            command = [sys.executable, "-P", "-m", "shipbench", "gate", "--json", "--against", "HEAD", "--out", out]
            command += ["--seeds", str(seed), *(["--only", only] if only else [])]
            began = time.monotonic()
            done = subprocess.run(command, cwd=self.tree, env=environment, capture_output=True, text=True, check=False)
            seconds = time.monotonic() - began
        if not done.stdout:
            sys.exit(done.stderr)
        checks = json.loads(done.stdout)["checks"]
        # A crash would also raise an alarm, and a skipped check none. Neither is what a trial is to count.
        for check in checks:
            if check["status"] == "skipped" or "Log:" in check["detail"] or "--update." in check["detail"]:
                sys.exit(f"{label}: {check}\n{done.stderr}")
        failed = [check for check in checks if check["status"] == "failed"]
        print(f"{'ALARM' if failed else 'quiet'}  {label}: {seconds:.0f} s, load {os.getloadavg()[0]:.1f}")
        for check in checks:
            if check["row"]:
                print(f"    {check['status']} {check['row']} {check['name']}: {check['detail']}", flush=True)
        return failed


def unchanged(clone, count, seed, only):
    alarms = 0
    for trial in range(count):
        noisy, precision, threads = trial % 2 == 1, ("auto", "fp32")[trial // 2 % 2], (1, 2)[trial // 4 % 2]
        clone.set_precision(precision)
        label = f"unchanged, seed {seed + trial}, {precision}, {threads} threads{', noisy' * noisy}"
        alarms += bool(clone.gate(label, seed + trial, only, threads, noisy))
    clone.set_precision("auto")
    return alarms


def slowed(clone, count):
    caught = 0
    for trial in range(count):
        noisy, work = trial // 2 % 2 == 1, list(SLOWDOWNS)[trial % 2]
        with clone.planted(*SLOWDOWNS[work]):
            failed = clone.gate(f"{work} 15% slower{', noisy' * noisy}", 0, "speed", noisy=noisy)
        caught += any(check["name"] == work for check in failed)
    return caught


def faulty(clone, name, count, seed):
    with clone.planted(*FAULTS[name]):
        return sum(bool(clone.gate(f"{name}, seed {seed + trial}", seed + trial, "accuracy")) for trial in range(count))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--unchanged", type=int, default=20, help="runs on unchanged code")
    parser.add_argument("--slowed", type=int, default=10, help="runs with a slowdown of 15%%")
    parser.add_argument("--faults", type=int, default=1, help="runs with each fault in accuracy")
    parser.add_argument("--only", choices=("accuracy", "speed"), help="one part of the gate, on unchanged code")
    parser.add_argument("--seed", type=int, default=100, help="the first trial's")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Clone(Path(scratch))
        found = {name: faulty(clone, name, asked.faults, asked.seed) for name in FAULTS}
        caught = slowed(clone, asked.slowed)
        alarms = unchanged(clone, asked.unchanged, asked.seed, asked.only)
    print(f"False alarms: {alarms} in {asked.unchanged}. Slowdowns caught: {caught} of {asked.slowed}.")
    for name, count in found.items():
        print(f"Caught {name}: {count} of {asked.faults}.")
    missed = any(count < asked.faults for count in found.values())
    sys.exit(alarms > asked.unchanged / 20 or caught < 0.9 * asked.slowed or missed)


if __name__ == "__main__":
    main()
