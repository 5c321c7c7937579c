import contextlib
import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from shipbench.datasets import download
from shipbench.datasets.download import Archive, Part, fetch
from shipbench.datasets.errors import InputError, MissingDataset
from shipbench.datasets.opening import open_dataset


class Host:
    """A loopback web server for one folder."""

    def __init__(self, folder):
        self.folder, self.asked = folder, []
        handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda it, *_: self.asked.append(it.path)})
        self.server = HTTPServer(("127.0.0.1", 0), partial(handler, directory=folder))
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name, members):
        with zipfile.ZipFile(self.folder / name, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return f"http://127.0.0.1:{self.server.server_port}/{name}"

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SHIPBENCH_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    started = Host(tmp_path)
    started.pinned = download.SOURCES
    monkeypatch.setattr(download, "SOURCES", {})
    yield started
    started.stop()


@pytest.fixture
def chips(host, files):
    """SAR-Ship-Dataset's source, pointed at a small archive on the host."""
    members = {"v0/a.jpg": files.image("a.jpg").read_bytes(), "v0/a.txt": "0 .5 .5 .2 .2", "__MACOSX/v0/._a.jpg": ""}
    url = host.publish("chips.zip", members | {"../../outside.txt": "", "v0/run.sh": ""})
    digest = hashlib.sha256((host.folder / "chips.zip").read_bytes()).hexdigest()
    archive = replace(host.pinned["sar-ship-dataset"][0], url=url, sha256=digest)
    download.SOURCES["sar-ship-dataset"] = (archive,)
    return archive


def test_a_dataset_is_fetched_once_with_progress_and_only_its_own_files(host, chips, capsys):
    dataset = open_dataset("sar-ship-dataset", fetch=True)
    assert (dataset.name, dataset.classes) == ("sar-ship-dataset", ("ship",))
    assert sorted(path.name for path in fetch("sar-ship-dataset").iterdir()) == ["a.jpg", "a.txt"]
    assert not list(host.folder.rglob("outside.txt"))
    assert host.asked == ["/chips.zip"]
    printed = capsys.readouterr()
    assert ("Fetching sar-ship-dataset" in printed.err, printed.out) == (True, "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda archive: replace(archive, sha256="0" * 64), "not the pinned archive"),
        (lambda archive: replace(archive, parts=(Part(r"a\.jpg", ".", "0" * 64),)), "not the pinned files"),
        (lambda archive: replace(archive, parts=(Part(r"b\.jpg", "images"),)), "lacks the files"),
        (lambda archive: replace(archive, url=archive.url + "x"), "404"),
        (lambda archive: Archive(archive.url.replace("chips.zip", "data/a.jpg"), archive.parts), "not a zip"),
    ],
)
def test_a_wrong_download_leaves_nothing_behind(host, chips, change, message):
    download.SOURCES["sar-ship-dataset"] = (chips, change(chips))
    with pytest.raises(MissingDataset, match=message):
        fetch("sar-ship-dataset")
    assert not [path for path in (host.folder / "cache/datasets").iterdir() if path.suffix != ".lock"]


@pytest.fixture
def reply(host, chips):
    """Makes the host answer with these headers, then the pieces of a body."""

    def answer(headers, pieces):
        def get(handler):
            with contextlib.suppress(OSError):
                handler.wfile.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n".encode())
                handler.wfile.writelines(pieces)

        host.server.RequestHandlerClass.func.do_GET = get

    return answer


@pytest.mark.parametrize(
    ("headers", "size", "message"),
    [
        ("Content-Length: 5000000", 300_000, "past the limit of 1,000,000"),
        ("Connection: close", 2_000_000, "past the limit of 1,000,000"),
        ("Content-Length: 900", 100, "IncompleteRead"),
    ],
)
def test_a_download_that_is_too_large_or_cut_short_is_refused(host, reply, monkeypatch, headers, size, message):
    monkeypatch.setattr(download, "UNPACKED_BYTES", 1_000_000)
    reply(headers, [bytes(size)])
    with pytest.raises(MissingDataset, match=message):
        fetch("sar-ship-dataset")
    assert not [path for path in (host.folder / "cache/datasets").iterdir() if path.suffix != ".lock"]


def test_a_reply_in_small_chunks_counts_by_its_bytes(host, reply, monkeypatch):
    monkeypatch.setattr(download, "UNPACKED_BYTES", 1_000_000)
    content = (host.folder / "chips.zip").read_bytes()
    pieces = [content[start : start + 100] for start in range(0, len(content), 100)]
    reply("Transfer-Encoding: chunked", [b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""]])
    assert (fetch("sar-ship-dataset") / "a.txt").read_text() == "0 .5 .5 .2 .2"


def test_a_host_that_is_gone_is_named(host, chips):
    host.stop()
    with pytest.raises(MissingDataset, match=r"127.0.0.1:\d+ cannot be reached"):
        fetch("sar-ship-dataset")


def test_offline_asks_no_host(host, chips, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_OFFLINE", "1")
    with pytest.raises(MissingDataset, match="SHIPBENCH_OFFLINE"):
        fetch("sar-ship-dataset")
    assert not host.asked


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match="can be fetched: ssdd, sar-ship-dataset"):
        fetch("imagenet")


def test_ssdds_pinned_digests_are_those_of_the_real_files(host, real_data, monkeypatch):
    monkeypatch.delenv("SHIPBENCH_DATA")
    real, home = real_data / "ssdd", "repo/Official-SSDD-OPEN/BBox_SSDD/voc_style"
    labels = {f"{home}/{p.relative_to(real).as_posix()}": p.read_bytes() for p in real.rglob("*.[xt][mx][lt]")}
    images = {
        f"repo/dataset/{'test' if '7' in p.stem else 'train'}/{p.name}": p.read_bytes() for p in real.rglob("*.jpg")
    }
    urls = host.publish("labels.zip", labels), host.publish("images.zip", images)
    download.SOURCES["ssdd"] = tuple(replace(a, url=url) for a, url in zip(host.pinned["ssdd"], urls, strict=True))
    dataset = open_dataset("ssdd", fetch=True)
    assert (dataset.label_set, len(dataset.splits["test"]), len(dataset.subsets["inshore"])) == ("official", 232, 46)
