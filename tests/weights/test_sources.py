import hashlib
import subprocess
import sys

import pytest

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.sources import locate

CONTENT = b"weights" * 100_000
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.mark.parametrize(
    ("name", "pin"),
    [("a.pt", ""), ("a.weights", f"#sha256={DIGEST}"), (f"a-{DIGEST[:8]}.pth", ""), ("a-20200130.pth", "")],
)
def test_a_file_is_fetched_once_and_then_works_offline(publisher, monkeypatch, capsys, name, pin):
    start = Start("coco", publisher.publish(name, CONTENT) + pin)
    path = locate(start)
    assert (path.read_bytes(), path.name.endswith(name)) == (CONTENT, True)
    printed = capsys.readouterr()
    assert (printed.out, name in printed.err) == ("", True)
    monkeypatch.setenv("SHIPBENCH_OFFLINE", "1")
    assert locate(start) == path
    assert len(publisher.requests) == 1


def test_offline_asks_nothing_of_the_server(publisher, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_OFFLINE", "1")
    for start in [Start("coco", publisher.publish("a.pt", CONTENT)), Start("imagenet", "timm/a")]:
        with pytest.raises(ModelError, match="SHIPBENCH_OFFLINE forbids"):
            locate(start)
    assert not publisher.requests


@pytest.mark.parametrize(
    ("name", "suffix", "withheld", "message"),
    [
        ("a-0123abcd.pth", "", 0, "0123abcd was expected"),
        ("a.weights", "#sha256=" + "0" * 64, 0, "was expected"),
        ("a.pt", "", 10, "stopped after 700000 of 700010 bytes"),
        ("a.pt", ".moved", 0, "404"),
    ],
)
def test_a_bad_download_is_an_error_and_is_not_kept(publisher, tmp_path, name, suffix, withheld, message):
    publisher.withheld = withheld
    with pytest.raises(ModelError, match=message):
        locate(Start("coco", publisher.publish(name, CONTENT) + suffix))
    assert not [path for path in (tmp_path / "cache/weights").iterdir() if path.suffix != ".lock"]


def test_hub_repositories_do_not_share_a_cache_entry(publisher):
    for name in "ab":
        publisher.publish(f"timm/{name}/resolve/main/model.safetensors", name.encode())
    assert [locate(Start("imagenet", f"timm/{name}")).read_text() for name in "ab"] == ["a", "b"]


def test_local_files_and_run_folders(tmp_path):
    with pytest.raises(ModelError, match="no such checkpoint"):
        locate(Start("file", str(tmp_path)))
    (tmp_path / "weights.safetensors").touch()
    assert locate(Start("file", str(tmp_path))) == tmp_path / "weights.safetensors"
    with pytest.raises(ModelError, match="has no coco weights"):
        locate(Start("coco"))


def test_sources_anchors_and_catalogues_do_not_import_torch():
    modules = ["weights.sources", "anchors", "darknet.catalog", "efficientdet.catalog", "ultralytics.catalog"]
    imports = ", ".join(f"shipbench.baselines.{module}" for module in modules)
    code = f"import sys, {imports}, shipbench.proposed.shipfire.catalog; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
