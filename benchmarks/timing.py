"""Timing requests, and watching the process that answers them."""

import http.client
import time
from collections.abc import Iterable
from contextlib import closing

import psutil
from yarl import URL

from benchmarks.standin import CHAT


class Refused(Exception):
    """A reply other than 200."""


class Link(http.client.HTTPConnection):
    """One kept-alive connection, as SDKs use."""

    def __init__(self, url: str) -> None:
        super().__init__(url.removeprefix("http://"), timeout=300)

    def post(self, body: bytes, route: str = CHAT) -> http.client.HTTPResponse:
        self.request("POST", route, body, {"Content-Type": "application/json"})
        response = self.getresponse()
        if response.status != 200:
            raise Refused(f"HTTP {response.status}: {response.read()[:200].decode()}")
        return response

    def milliseconds(self, body: bytes, route: str = CHAT) -> float:
        start = time.perf_counter()
        self.post(body, route).read()
        return 1000 * (time.perf_counter() - start)


def timed(url: str, bodies: Iterable[bytes], route: str = CHAT) -> list[float]:
    """The milliseconds that each request takes, one after another on a new connection."""
    with closing(Link(url)) as link:
        return [link.milliseconds(body, route) for body in bodies]


def listener(url: str) -> psutil.Process:
    """The process, of those that this one started, that serves `url`."""
    port = URL(url).port
    return next(
        child
        for child in psutil.Process().children()
        if any(c.status == "LISTEN" and c.laddr.port == port for c in child.net_connections())
    )


def megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def cpu_seconds(process: psutil.Process) -> float:
    """By Linux's clock for a process, which is far finer than the ticks that psutil reads."""
    return time.clock_gettime(~process.pid << 3 | 2)
