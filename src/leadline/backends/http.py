"""HTTP to one upstream server, with its failures as Leadline's errors."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from errno import ECONNREFUSED
from io import BytesIO
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from leadline.backends.decoding import decode
from leadline.backends.refusals import refusal
from leadline.conversation import (
    BadRequest,
    Json,
    Unreachable,
    UpstreamError,
)

T = TypeVar("T")


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # Idle connections go before llama-server and vLLM close them, at five seconds.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
        # There is no read timeout: a first prefill can take many minutes.
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=["Accept-Encoding"],
    )


def server_url(address: str) -> str:
    """The root of a server, from an address as people type it or give it to an SDK."""
    try:
        url = URL(address if "://" in address else f"http://{address}")
    except ValueError as error:
        raise BadRequest(f"{address!r} is not a server's address: {error}") from error
    if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string:
        raise BadRequest("A server's address is http[s]://host[:port][/path], and nothing more.")
    return str(url).rstrip("/").removesuffix("/v1")


def stream_headers(path: str) -> dict[str, str]:
    """llama-server closes a stream's connection unannounced, which fails the next call on it."""
    return {} if path.startswith("/api/") else {"Connection": "close"}


def bearer(key: str | None) -> str | None:
    """The Authorization header for an API key, if there is one."""
    return f"Bearer {key}" if key else None


async def if_served(call: Awaitable[T]) -> T | None:
    """None where the route is missing, as on an old server or behind a gateway."""
    try:
        return await call
    except UpstreamError as error:
        if error.status in (404, 405, 501):
            return None
        raise


class Http:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self.session, self.url = session, url

    @asynccontextmanager
    async def open(
        self, method: str, path: str, **arguments: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Any reply, whatever its status. Leaving before its end closes the connection."""
        url = URL(self._address(path), encoded=True)
        try:
            async with self.session.request(method, url, allow_redirects=False, **arguments) as got:
                yield got
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(f"No server answers at {self.url}: {_cause(error)}.") from error
        except aiohttp.ClientError as error:
            raise UpstreamError(f"The server at {self.url} broke off its reply.") from error

    async def call(
        self, path: str, shape: type[T], body: Json | None = None, authorization: str | None = None
    ) -> T:
        """POST a body, or GET without one."""
        return decode(await self.read(path, body, authorization), shape)

    async def fields(self, path: str, body: Json | None, authorization: str | None) -> Json:
        """As `call`, for an object. LM Studio sends some of its errors with status 200."""
        reply = await self.call(path, Json, body, authorization)
        if reply.get("error"):
            raise refusal(reply["error"])
        return reply

    async def read(self, path: str, body: Json | None, authorization: str | None) -> bytes:
        async with self._open_json(path, body, authorization) as response:
            await _check(response)
            return await response.read()

    async def lines(
        self, path: str, body: Json, authorization: str | None
    ) -> AsyncGenerator[bytes, None]:
        """Each line that isn't blank, as soon as it is whole."""
        async with self._open_json(path, body, authorization, **stream_headers(path)) as response:
            await _check(response)
            while line := await response.content.readline(max_line_length=2**26):
                if line := line.strip():
                    yield line

    def _address(self, path: str) -> str:
        return self.url + path

    def _open_json(
        self, path: str, body: Json | None, authorization: str | None, **headers: str
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        if authorization:
            headers["Authorization"] = authorization
        if body is None:
            return self.open("GET", path, headers=headers)
        headers["Content-Type"] = "application/json"
        data = msgspec.json.encode(body)
        # aiohttp writes bytes at once, and a file in chunks that let other requests run.
        payload = data if len(data) <= 2**20 else BytesIO(data)
        return self.open("POST", path, headers=headers, data=payload)


def _cause(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "connecting took too long"
    return "the connection was refused" if error.errno == ECONNREFUSED else str(error)


async def _check(response: aiohttp.ClientResponse) -> None:
    if response.status < 300:
        return
    text = await response.text(errors="replace")
    try:
        body = msgspec.json.decode(text, type=Json)
    except msgspec.DecodeError:
        path = response.url.path
        body = {"error": f"The server answered {path} with {response.status}: {text[:300]}"}
    raise refusal(body.get("error", body), response.status)
