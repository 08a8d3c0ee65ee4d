"""Routes that don't generate, streamed through untouched."""

import re
from contextlib import suppress

from aiohttp import ClientError, web
from multidict import CIMultiDict, CIMultiDictProxy

from leadline.backends import Backend
from leadline.backends.http import stream_headers
from leadline.conversation import BadRequest, UnknownModel, Unsupported
from leadline.dialects import DIALECTS, body, embeddings
from leadline.proxy.incoming import Incoming

_RUNS_A_MODEL = re.compile(
    "complet|chat|generate|infill|responses|messages|embed|rerank|score|classify|pooling"
    "|invocations|transcriptions|translations|systemone|decisions"
)
_GUARDED = (*DIALECTS, *embeddings.ROUTES)
_ONLY_COUNTS = ("/input_tokens", "/count_tokens", "/render")
_NOT_RELAYED = re.compile(
    "connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|proxy-.*"  # For one hop.
    "|host|origin|authorization|x-api-key|access-control-.*",  # Leadline has its own checks.
    re.IGNORECASE,
)


async def relay(incoming: Incoming) -> web.StreamResponse:
    backend, data = await destination(incoming)
    if (
        incoming.http.method == "POST"
        and incoming.path in backend.refuses_overflow | backend.loads_models
    ):
        guard = await incoming.router.guard(backend.url, incoming.authorization)
        async with incoming.router.turn_of(guard, incoming.authorization):
            return await relay_to(backend, incoming, data)
    return await relay_to(backend, incoming, data)


async def destination(incoming: Incoming) -> tuple[Backend, bytes | None]:
    """The server that has the model named, or else the first that speaks this path's API.

    The body is None unless it had to be read.
    """
    router, data = incoming.router, None
    if len(router.urls) == 1:
        return (await router.find("", incoming.authorization)).backend, None
    model = incoming.http.query.get("model") or incoming.path.partition("/v1/models/")[2]
    if incoming.http.can_read_body and not incoming.path.startswith("/api/blobs/"):
        data = await incoming.read()
        with suppress(BadRequest):
            model = model_named(data, incoming.http.charset)
    with suppress(UnknownModel):
        if model:
            return (await router.find(model, incoming.authorization)).backend, data
    backends = [guard.backend for guard in await router.guards(incoming.authorization)]
    api = "ollama" if incoming.path.startswith("/api/") or incoming.path == "/" else "openai"
    return next((b for b in backends if b.api == api), backends[0]), data


def model_named(data: bytes, charset: str | None = None) -> str:
    fields = body.parse(data, charset)
    return body.read(fields.get("model") or fields.get("name") or "", str, "$.model")


async def relay_to(backend: Backend, incoming: Incoming, data: bytes | None) -> web.StreamResponse:
    http = incoming.http
    _refuse_unguarded(backend, incoming)
    headers = _relayed(http.headers)
    if http.method == "POST":
        headers.update(stream_headers(incoming.path))
    if incoming.authorization:
        headers["Authorization"] = incoming.authorization
    if headers.pop("Content-Encoding", None):  # The body has been decoded on its way in.
        headers.pop("Content-Length", None)
    async with backend.http.open(
        http.method,
        http.rel_url.raw_path_qs,
        headers=headers,
        data=data or (http.content if http.can_read_body else None),
        auto_decompress=False,
        skip_auto_headers=["Content-Type", "User-Agent"],
    ) as upstream:
        response = web.StreamResponse(status=upstream.status, headers=_relayed(upstream.headers))
        await response.prepare(http)
        try:
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
        except (ClientError, ConnectionError):
            if http.transport:  # A clean end would pass half a reply off as whole.
                http.transport.abort()
    if incoming.path in backend.loads_models | backend.changes_models:
        backend.forget()
    return response


def _refuse_unguarded(backend: Backend, incoming: Incoming) -> None:
    path = incoming.path
    if incoming.http.method in ("GET", "HEAD", "DELETE") or path.endswith(_ONLY_COUNTS):
        return
    if _RUNS_A_MODEL.search(path) and path not in backend.refuses_overflow:
        raise Unsupported(
            f"Leadline can't guard {incoming.http.method} {path}, where {backend.kind} might cut "
            f"the input in silence. POST to one of: {', '.join(_GUARDED)}."
        )


def _relayed(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict(item for item in headers.items() if not _NOT_RELAYED.fullmatch(item[0]))
