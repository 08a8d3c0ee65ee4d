"""Bodies past each stated limit are refused quickly, by a proxy whose memory is capped."""

import gzip
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.speed import Bench
from benchmarks.standin import CHAT, Json
from benchmarks.timing import Link, listener, timed
from leadline.dialects import body

SPARE_BYTES = 512 * 2**20
"""The cap, above what the proxy has allocated at rest."""
QUICK_SECONDS = 1

_MEBIBYTE = b" " * 2**20


def _bodies() -> Iterator[tuple[str, bytes | Iterable[bytes], str | None]]:
    """Each with its name and its Content-Encoding."""
    over = body.MAX_BYTES // len(_MEBIBYTE) + 1
    yield "too large", _MEBIBYTE * over, None
    yield "too large, in chunks", [_MEBIBYTE] * over, None
    packer = zlib.compressobj(wbits=31)
    packed = b"".join([packer.compress(_MEBIBYTE) for _ in range(1024)]) + packer.flush()
    yield "1 GiB after gzip", packed, "gzip"
    many = b'{"messages":[%b{}]}' % (b"{}," * (body.MAX_BYTES // 3 - 10))
    yield "too many values", many, None
    yield "too many values after gzip", gzip.compress(many, 1), "gzip"
    for depth in (body.MAX_NESTING + 1, body.MAX_VALUES - 1):
        yield f"nested {depth:,} deep", b'{"a":%b%b}' % (b"[" * depth, b"]" * depth), None
    message = b'{"role":"user","content":"Hi"}'
    for count in (body.MAX_MESSAGES + 1, body.MAX_VALUES // 3 - 1):
        yield f"{count:,} messages", b'{"messages":[%b]}' % b",".join([message] * count), None


def run(bench: Bench) -> Json:
    figures = {}
    with bench.serve() as (url, _):
        process = listener(url)
        cap = process.memory_info().data + SPARE_BYTES
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for name, content, encoding in _bodies():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Forgets the peak so far.
            status, seconds = _send(url, content, encoding)
            timed(url, bench.small(name, 1))  # It still serves.
            figures[name] = {
                "status": status,
                "seconds": seconds,
                "peak_mb": peak_megabytes(process),
            }
    holds = all(f["status"] == 413 and f["seconds"] < QUICK_SECONDS for f in figures.values())
    return figures | {"holds": holds}


def _send(url: str, content: bytes | Iterable[bytes], encoding: str | None) -> tuple[int, float]:
    with closing(Link(url)) as link:
        start = time.perf_counter()
        with suppress(ConnectionError):  # The refusal may come before the body has gone.
            link.request("POST", CHAT, content, {"Content-Encoding": encoding} if encoding else {})
        return link.getresponse().status, round(time.perf_counter() - start, 2)


def peak_megabytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)
