"""Two replicas behind nginx, each of which sees only some turns, forward the same bytes as one."""

import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json

from benchmarks.instant import run_instant
from benchmarks.rig import LEADLINE, free_port, run_proxy
from benchmarks.speed import WINDOW, Bench
from benchmarks.standin import Json
from benchmarks.timing import Link

_AROUND = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    log_format replica $upstream_addr;
    access_log replicas.log replica;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    include site.conf;
}
"""


def run(bench: Bench) -> Json:
    requests = [r for shape in ("chat", "agent") for r in bench.growing(shape, 5_000, shape, 200)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        upstream = stack.enter_context(run_instant(bench.url))
        one, *two = [stack.enter_context(run_proxy(LEADLINE, upstream, WINDOW)) for _ in range(3)]
        with _nginx(folder, two) as balancer:
            alone, balanced = _forwarded(one, requests), _forwarded(balancer, requests)
        shares = Counter((folder / "replicas.log").read_text().split())
    same = sum(a == b for a, b in zip(alone, balanced, strict=True))
    return {
        "requests": len(requests),
        "compacted": sum(compacted for _, compacted in alone),
        "same_bytes": same,
        "served_by_each": list(shares.values()),
        "holds": same == len(requests) and len(shares) == 2,
    }


def _forwarded(url: str, requests: Sequence[bytes]) -> list[tuple[str, bool]]:
    """The hash of what the upstream got for each request, and whether it was compacted."""
    with closing(Link(url)) as link:
        replies = [json.decode(link.post(request).read()) for request in requests]
    return [
        (reply["model"], reply.get("leadline", {}).get("compacted", False)) for reply in replies
    ]


@contextmanager
def _nginx(folder: Path, replicas: Sequence[str]) -> Iterator[str]:
    """Runs the documented configuration, on free ports."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        raise RuntimeError("This case needs nginx.")
    site, port = Path(__file__).with_name("nginx.conf").read_text(), free_port()
    for number, url in enumerate([f"127.0.0.1:{port}", *replicas], 11500):
        site = site.replace(f"127.0.0.1:{number};", f"{url.removeprefix('http://')};")
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(_AROUND)
    command = shlex.join([program, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"])
    with run_proxy(command, "", 0, port) as url:
        yield url
