"""Finding servers, and telling what kind each is."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from yarl import URL

from leadline.backends import lm_studio
from leadline.backends.base import Backend
from leadline.backends.compatible import WINDOW_FIELDS, Compatible, stated_window
from leadline.backends.http import Http, open_session, server_url
from leadline.backends.llama_server import LlamaServer
from leadline.backends.lm_studio import LmStudio, OldLmStudio
from leadline.backends.ollama import OldOllama, Ollama
from leadline.backends.vllm import Vllm
from leadline.conversation import Json, LeadlineError, Unreachable, UpstreamError

USUAL_PORTS = (11434, 8080, 1234, 8000)
"""Ollama, llama-server, LM Studio and vLLM."""

_OLDEST_OLLAMA = (0, 12, 6)  # The first that can be told not to cut a prompt.


@asynccontextmanager
async def connect(url: str, authorization: str | None = None) -> AsyncIterator[Backend]:
    """The backend for the server at `url`. Raises `Unreachable` or `UpstreamError`."""
    async with open_session() as session:
        http = Http(session, server_url(url))
        try:
            async with asyncio.timeout(30):
                backend = await _identify(http, authorization)
        except TimeoutError as error:
            raise Unreachable(f"The server at {http.url} doesn't answer.") from error
        yield backend


async def find_servers(ports: Iterable[int] = USUAL_PORTS) -> list[str]:
    """The addresses of the servers on these ports of this machine."""
    found = await asyncio.gather(*(_look(f"http://127.0.0.1:{port}") for port in ports))
    return [url for url in found if url]


async def _look(url: str) -> str | None:
    try:
        async with asyncio.timeout(3), connect(url):
            return url
    except (LeadlineError, TimeoutError):
        return None


async def _identify(http: Http, authorization: str | None) -> Backend:
    refusals = []

    async def get(path: str) -> Json:
        try:
            return await http.call(path, Json, None, authorization)
        except UpstreamError as error:
            if error.status in (401, 403, 503):  # It wants a key, or is still loading.
                refusals.append(error)
            return {}

    if "leadline" in await get("/leadline/health"):
        raise Unreachable(f"{http.url} is Leadline itself. Name the server behind it.")
    about = await get("/api/version")
    if "version" in about:
        version = tuple(map(int, re.findall(r"\d+", str(about["version"]))[:3]))
        if (0, 0, 0) < version < _OLDEST_OLLAMA:
            return OldOllama(http)
        return Ollama(http)
    if str(about.get("error")).startswith("Unexpected endpoint"):  # With status 200.
        if "models" in await get(lm_studio.MODELS) or refusals:
            return LmStudio(http)
        if "data" in await get(lm_studio.OLD_MODELS):
            return OldLmStudio(http)
        raise Unreachable(f"The LM Studio at {http.url} can't be guarded. Use 0.4 or later.")
    listed = (await get("/v1/models")).get("data")
    entries = [each for each in listed if type(each) is dict] if type(listed) is list else []
    owners = [entry.get("owned_by") for entry in entries]
    if "llamacpp" in owners or (listed == [] and (await get("/props")).get("role") == "router"):
        return LlamaServer(http)
    if "vllm" in owners:
        return Vllm(http)
    if "loaded_instances" in str((await get(lm_studio.MODELS)).get("models")):
        return LmStudio(http)
    if any(map(stated_window, entries)):
        return Compatible(http)
    if "max_context_length" in str((await get(lm_studio.OLD_MODELS)).get("data")):
        return OldLmStudio(http)
    if listed and "default_generation_settings" in await get("/props"):
        return LlamaServer(http)
    if "models" in await get("/api/tags"):
        return OldOllama(http)
    if listed is not None:
        raise Unreachable(
            f"The server at {http.url} can't be guarded, as it doesn't say what window its models "
            f"have. Its /v1/models would need one of: {', '.join(WINDOW_FIELDS)}."
        )
    if refusals:
        raise UpstreamError(f"The server at {http.url} answers: {refusals[0]}", refusals[0].status)
    root = str(URL(http.url).origin())
    hint = "" if root == http.url else f" Name the server's root, such as {root}."
    raise Unreachable(f"The server at {http.url} is not Ollama, and has no /v1/models.{hint}")
