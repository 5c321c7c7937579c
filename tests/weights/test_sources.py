import hashlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start
from shipbench.baselines.weights.pins import HUB
from shipbench.baselines.weights.sources import known_digest, locate
from shipbench.studies.catalog import CATALOG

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
    assert capsys.readouterr().out == ""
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
        ("a.pt", "", 10, "700000 bytes read, 10 more expected"),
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


def test_the_hub_is_asked_for_the_pinned_revision_and_other_weights_are_refused(publisher, monkeypatch):
    start = Start("imagenet", "timm/a")
    monkeypatch.setitem(HUB, "timm/a", ("0" * 40, DIGEST))
    publisher.publish(f"timm/a/resolve/{'0' * 40}/model.safetensors", b"replaced")
    with pytest.raises(ModelError, match=f"{DIGEST} was expected"):
        locate(start)
    publisher.publish(f"timm/a/resolve/{'0' * 40}/model.safetensors", CONTENT)
    assert locate(start).read_bytes() == CONTENT


def test_every_backbone_of_the_catalogue_is_pinned():
    assert {spec.imagenet for spec in CATALOG.values()} - {None} <= HUB.keys()


def test_a_digest_is_known_without_a_download_if_it_is_pinned_or_cached(publisher):
    address = publisher.publish(f"a-{DIGEST[:8]}.pth", CONTENT)
    assert known_digest(Start("coco", f"{address}#sha256={DIGEST}")) == DIGEST
    assert known_digest(Start("coco", address)) is None
    assert not publisher.requests
    path = locate(Start("coco", address))
    assert known_digest(Start("coco", address)) == known_digest(Start("file", str(path))) == DIGEST


def test_a_file_whose_host_fails_comes_by_hand_or_from_a_mirror(publisher, monkeypatch):
    start = Start("coco", f"{publisher.address}/zoo/a-{DIGEST[:8]}.pth")
    with pytest.raises(ModelError, match=re.escape(start.source)) as failure:
        locate(start)
    place = Path(re.search(r"save it as (.+?), ", str(failure.value))[1])
    place.write_bytes(CONTENT[:-1])
    with pytest.raises(ModelError, match="was expected"):
        locate(start)
    place.write_bytes(CONTENT)
    assert locate(start) == place

    place.unlink()
    publisher.publish(f"mirror/zoo/a-{DIGEST[:8]}.pth", CONTENT)
    monkeypatch.setenv("SHIPBENCH_MIRROR", f"{publisher.address}/mirror/")
    assert locate(start).read_bytes() == CONTENT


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
