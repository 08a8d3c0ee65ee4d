"""Leadline in front of a server: on a thread of the tests' process, or as the real command."""

import asyncio
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

from leadline.proxy import ProxySettings, run_proxy


@contextmanager
def on_a_thread(manager):
    """Run an async context manager on an event loop of its own, and give its value."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        value = asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
        try:
            yield value
        finally:
            asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def proxy_for(*upstreams, **settings):
    """The address of a proxy on a free port. `settings` are the fields of `ProxySettings`.

    Warming is off unless it is asked for, as its calls would race with a test that reads the last.
    """
    chosen = ProxySettings(upstream=upstreams, port=0, **{"warm": False} | settings)
    with on_a_thread(run_proxy(chosen)) as proxy:
        yield proxy.url


@contextmanager
def serve_command(*arguments, **popen):
    """The address and the process of a real `leadline serve`, whose output is left to read."""
    command = [sys.executable, "-m", "leadline", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **popen
    ) as process:
        try:
            said = ""
            while not (found := re.search(r"listening on (\S+)", said)):
                line = process.stdout.readline()
                assert line, f"leadline serve ended: {said}"
                said += line
            yield found[1], process
        finally:
            process.terminate()
