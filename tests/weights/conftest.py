import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return b""
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())  # these two as the hub sends them
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return content

    def log_message(self, *arguments):
        pass


class Publisher(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.withheld = {}, [], 0
        self.address = f"http://127.0.0.1:{self.server_port}"

    def publish(self, name, content):
        self.files[f"/{name}"] = content
        return f"{self.address}/{name}"


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    """A loopback server that also plays the hub, with downloads allowed into an empty cache."""
    with Publisher() as server:
        monkeypatch.delenv("SHIPBENCH_OFFLINE")
        monkeypatch.setenv("SHIPBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
