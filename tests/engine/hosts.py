"""A stand-in for the hosts that the engine downloads from, which can stall or refuse."""

import hashlib
import io
import json
import struct
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Host(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.downloads = []
        self.stall = None
        """The file whose download stops half way, until `resume` is set."""
        self.stalled, self.resume = threading.Event(), threading.Event()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.name = self.path.rpartition("/")[2]
        content = self.server.files.get(self.name)
        self.send_response(404 if content is None else 200)
        content = content or b""
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.downloads.append(self.name)
        self.wfile.write(content[: len(content) // 2])
        if self.name == self.server.stall:
            self.server.stalled.set()
            self.server.resume.wait()
        self.wfile.write(content[len(content) // 2 :])

    def log_message(self, *_):
        pass


@contextmanager
def serving(files):
    with Host(files) as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            host.resume.set()
            host.shutdown()


def package_files(package):
    """A mirror of conda-forge with one package, whose program is an empty script."""
    about = {"name": package.name, "version": package.version, "build": "cpu_0", "build_number": 0}
    program = f"bin/{package.program}"
    paths = {"paths_version": 1, "paths": [{"_path": program, "path_type": "hardlink"}]}
    members = {
        "info/index.json": json.dumps(about).encode(),
        "info/paths.json": json.dumps(paths).encode(),
        program: b"#!/bin/sh\n",
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    content, name = packed.getvalue(), f"{package.name}-{package.version}-cpu_0.tar.bz2"
    record = about | {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    return {"repodata.json": json.dumps({"packages": {name: record}}).encode(), name: content}


def model_files():
    """A hub's files for the least model that Ollama will convert."""
    size = 64 * 32 * 2
    tensor = {"dtype": "F16", "shape": [64, 32], "data_offsets": [0, size]}
    header = json.dumps({"model.embed_tokens.weight": tensor}).encode()
    config = {"architectures": ["LlamaForCausalLM"], "hidden_size": 32, "vocab_size": 64}
    config |= {"num_attention_heads": 1, "num_hidden_layers": 1}
    tokenizer = {"model": {"vocab": {f"t{n}": n for n in range(64)}, "merges": []}}
    return {
        "model.safetensors": struct.pack("<Q", len(header)) + header + bytes(size),
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "generation_config.json": b"{}",
        "special_tokens_map.json": b"{}",
        "tokenizer_config.json": b"{}",
    }
