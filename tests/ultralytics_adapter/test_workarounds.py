import os
import subprocess
import sys

PROBE = """
import os, sys
import cv2, numpy, torch
from PIL import Image

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(9)

def state():
    return (torch.save, Image.open, cv2.getNumThreads(), torch.get_num_threads(), numpy.get_printoptions(),
            str(torch.arange(99.0)), dict(os.environ))

sys.addaudithook(refuse)
cv2.setNumThreads(3)
before = state()
from shipbench.baselines.ultralytics import workarounds
assert state() == before
workarounds.DetectionModel("yolov8n.yaml", nc=1, verbose=False)
from ultralytics import utils
assert not (utils.ONLINE or utils.AUTOINSTALL)
"""


def run(code, home):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("YOLO", "OMP", "XDG"))}
    environment |= {"HOME": str(home), "ULTRALYTICS_API_KEY": "not-a-key"}
    return subprocess.run([sys.executable, "-c", code], env=environment, cwd=home, capture_output=True, text=True)


def test_the_library_is_silent_offline_and_leaves_no_trace(tmp_path):
    result = run(PROBE, tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


def test_a_missing_libgl_gives_the_install_command(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    result = run("import shipbench.baselines.ultralytics.workarounds", tmp_path)
    assert "apt-get install libgl1" in result.stderr.splitlines()[-1]
