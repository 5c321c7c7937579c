"""The comparisons that train nothing: the evaluator, and starting up."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

from arena import Line, goal

HELP_SECONDS = 0.3


def evaluation(arena):
    import evaluation_speed  # it needs hotcoco and pycocotools, as no other part does

    shown, generate = [], evaluation_speed.generate

    def smaller(folder, _images, *arguments, **options):
        return generate(folder, 40, *arguments, **options)

    hooks = {"show": lambda *figures: shown.append(figures), "generate": smaller if arena.smoke else generate}
    with (
        patch.multiple(evaluation_speed, **hooks),
        patch.object(sys, "argv", ["", f"--repeats={1 if arena.smoke else 3}"]),
    ):
        evaluation_speed.main()
    for title, peer, theirs, ours, target in shown:
        ratio = theirs[0] / ours[0]
        yield Line(title, f"{peer}: {theirs[0]:.2f} s", f"{ours[0]:.2f} s", f"{ratio:.1f}x", goal(target, ratio))


def startup(arena):
    seconds = []
    for _ in range(2 if arena.smoke else 11):
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("shipbench"), "--help"], check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    verdict = "met" if median(seconds) <= HELP_SECONDS else "MISSED"
    yield Line(
        "`shipbench --help`, the whole process", "", f"{median(seconds):.2f} s", "", f"{HELP_SECONDS} s: {verdict}"
    )
