"""Finding servers, and telling what kind each is."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from yarl import URL

from leadline.backends import lm_studio, ollama
from leadline.backends.base import Backend
from leadline.backends.compatible import Compatible, stated_window
from leadline.backends.docker import DockerModelRunner
from leadline.backends.http import Http, open_session, server_url
from leadline.backends.jan import Jan
from leadline.backends.koboldcpp import KoboldCpp
from leadline.backends.lemonade import Lemonade
from leadline.backends.llama_cpp_python import LlamaCppPython
from leadline.backends.llama_server import LlamaServer
from leadline.backends.llama_swap import LlamaSwap
from leadline.backends.lm_studio import LmStudio, OldLmStudio
from leadline.backends.mlx_lm import MlxLm
from leadline.backends.openai import named_entries
from leadline.backends.sglang import Sglang
from leadline.backends.vllm import Vllm
from leadline.conversation import Json, LeadlineError, UnknownModel, Unreachable, UpstreamError

USUAL_PORTS = (11434, 9931, 8080, 1234, 8000, 30000, 5001, 1337, 12434, 13305)
"""Ollama, llama-server, its older default (shared with llama-swap and mlx-lm), LM Studio, vLLM
(shared with llama-cpp-python), SGLang, KoboldCpp, Jan, Docker Model Runner and Lemonade."""

_Kind = Callable[[Http], Backend]

# These answer Ollama's `/api/version` too, so the owner of their models is looked at first.
_LIKE_OLLAMA: dict[str, _Kind] = {
    "llama-swap": lambda http: LlamaSwap(http, _identify),
    "lemonade": Lemonade,
    "koboldcpp": KoboldCpp,
    "docker": DockerModelRunner,
    "sglang": Sglang,
}
_OWN_ROUTES = {
    "llama-swap": ("/running", "running"),
    "lemonade": ("/v1/health", "all_models_loaded"),
    "docker": ("/engines/status", "llama.cpp"),
}
"""A route and a field that tell those apart while they have no models."""
_OWNERS: dict[str, _Kind] = {
    "llamacpp": LlamaServer,
    "vllm": Vllm,
    "me": LlamaCppPython,
    "llama.cpp": Jan,
    "mlx": Jan,
    "user": Jan,
}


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


class _Survey:
    """Asks a server for routes that it may not have."""

    def __init__(self, http: Http, authorization: str | None) -> None:
        self.http, self._authorization = http, authorization
        self.refusals: list[UpstreamError] = []

    async def get(self, path: str) -> Json:
        try:
            return await self.http.call(path, Json, None, self._authorization)
        except UnknownModel:
            return {}
        except UpstreamError as error:
            if error.status in (401, 403, 503):  # It wants a key, or is still loading.
                self.refusals.append(error)
            return {}


async def _identify(http: Http, authorization: str | None) -> Backend:
    survey = _Survey(http, authorization)
    if "leadline" in await survey.get("/leadline/health"):
        raise Unreachable(f"{http.url} is Leadline itself. Name the server behind it.")
    about, models = await survey.get("/api/version"), await survey.get("/v1/models")
    entries = named_entries(models.get("data"))
    owners = [str(entry.get("owned_by")) for entry in entries]
    # Ollama names a model's namespace as its owner, so one such model doesn't decide.
    if len(set(owners)) == 1 and owners[0] in _LIKE_OLLAMA:
        return _LIKE_OLLAMA[owners[0]](http)
    if "version" in about:
        for owner, (route, field) in () if entries else _OWN_ROUTES.items():
            if field in await survey.get(route):
                return _LIKE_OLLAMA[owner](http)
        if not survey.refusals or "models" in await survey.get("/api/tags"):
            return ollama.for_version(http, str(about["version"]))
    elif str(about.get("error")).startswith("Unexpected endpoint"):  # With status 200.
        return await _lm_studio(survey)
    if owner := next((owner for owner in owners if owner in _OWNERS), ""):
        return _OWNERS[owner](http)
    return await _by_routes(survey, entries, lists="data" in models)


async def _lm_studio(survey: _Survey) -> Backend:
    if "models" in await survey.get(lm_studio.MODELS) or survey.refusals:
        return LmStudio(survey.http)
    if "data" in await survey.get(lm_studio.OLD_MODELS):
        return OldLmStudio(survey.http)
    raise Unreachable(f"The LM Studio at {survey.http.url} can't be guarded. Use 0.4 or later.")


async def _by_routes(survey: _Survey, entries: list[Json], *, lists: bool) -> Backend:
    """For a server that doesn't name itself, or is behind a gateway."""
    http, get = survey.http, survey.get
    if lists and not entries and (await get("/props")).get("role") == "router":
        return LlamaServer(http)
    if "loaded_instances" in str((await get(lm_studio.MODELS)).get("models")):
        return LmStudio(http)
    if any(map(stated_window, entries)):
        return Compatible(http)
    if "max_context_length" in str((await get(lm_studio.OLD_MODELS)).get("data")):
        return OldLmStudio(http)
    if entries and "default_generation_settings" in await get("/props"):
        return LlamaServer(http)
    if "models" in await get("/api/tags"):
        return ollama.OldOllama(http)
    if lists:
        unowned = not any("owned_by" in entry for entry in entries)
        is_mlx = unowned and (await get("/health")).get("status") == "ok"
        return MlxLm(http) if is_mlx else Compatible(http)
    if survey.refusals:
        refusal = survey.refusals[0]
        raise UpstreamError(f"The server at {http.url} answers: {refusal}", refusal.status)
    root = str(URL(http.url).origin())
    hint = "" if root == http.url else f" Name the server's root, such as {root}."
    raise Unreachable(f"The server at {http.url} is not Ollama, and has no /v1/models.{hint}")
