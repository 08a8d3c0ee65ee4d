"""Ways for a test to reach a server: through the proxy, or through its backend."""

import asyncio
from contextlib import contextmanager

from leadline.backends import connect
from leadline.conversation import Request
from tests.proxy.stack import Stack, client
from tests.support.proxy import proxy_for


@contextmanager
def through(*servers, model=None, **settings):
    """A `Stack` with no tap, in front of anything that has a `url`."""
    with proxy_for(*(server.url for server in servers), **settings) as url, client(url) as http:
        yield Stack(http, None, model)


def on_backend(server, work, authorization=None):
    async def run():
        async with connect(server.url, authorization) as backend:
            return await work(backend)

    return asyncio.run(run())


def facts(server, model):
    return on_backend(server, lambda backend: backend.model(Request(model=model)))


def windows(stack):
    listed = stack.http.get("/v1/models").json()["data"]
    return {entry["id"]: entry.get("context_length") for entry in listed}


def receipt(response):
    assert response.status_code == 200, response.text
    return response.json()["leadline"]
