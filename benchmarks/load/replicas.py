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
from benchmarks.timing import Link, listener
from tests.backends.fakes import FakeVllm, serving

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
    figures = {"llama-server": _compare(bench)}
    with serving(FakeVllm(window=WINDOW)) as fake:
        figures["vLLM's fake"] = _compare(Bench(fake.url, fake.MODEL, bench.count))
    holds = all(f["same_bytes"] == f["of"] and len(f["by_replica"]) == 2 for f in figures.values())
    return figures | {"holds": holds}


def _compare(bench: Bench) -> Json:
    requests = [r for shape in ("chat", "agent") for r in bench.growing(shape, 15_000, shape, 100)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        upstream = stack.enter_context(run_instant(bench.url))
        one, *two = [stack.enter_context(run_proxy(LEADLINE, upstream, WINDOW)) for _ in range(3)]
        alone = _forwarded(one, requests)
        with _nginx(folder, two) as balancer:
            balanced = _forwarded(balancer, requests[:-20])
            stopped = listener(two[0])
            stopped.terminate()
            stopped.wait()
            balanced += _forwarded(balancer, requests[-20:])
        tried = (folder / "replicas.log").read_text().splitlines()
    return {
        "same_bytes": sum(a == b for a, b in zip(alone, balanced, strict=True)),
        "of": len(requests),
        "compacted": sum(compacted for _, compacted in alone),
        "by_replica": list(Counter(line.split()[-1] for line in tried).values()),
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
    page = Path(__file__).parents[2] / "docs" / "scaling.md"
    site, port = page.read_text("utf-8").partition("```nginx")[2].partition("```")[0], free_port()
    for number, url in enumerate([f"127.0.0.1:{port}", *replicas], 11500):
        site = site.replace(f"127.0.0.1:{number};", f"{url.removeprefix('http://')};")
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(_AROUND)
    command = shlex.join([program, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"])
    with run_proxy(command, "", 0, port) as url:
        yield url
