"""What a server says of one model, without loading it, and how to put its models back."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from msgspec import Struct

from leadline.backends import Backend, Listing, full_name
from leadline.backends.llama_server import LlamaServer
from leadline.backends.ollama import Ollama
from leadline.backends.ollama.catalog import LOADED, STORED, Show, entries, named
from leadline.conversation import Json, LeadlineError, Request, UnknownModel, Unsupported

Say = Callable[[str], None]

_USUAL_STAY = timedelta(minutes=5)
_FOR_EVER = timedelta(days=365)


class Served(Struct, frozen=True, kw_only=True):
    version: str = ""
    weights: str = ""
    """The GGUF file's path on the server's machine."""
    metadata: Json | None = None
    """The GGUF keys, where the server hands them over."""
    digest: str = ""
    num_ctx: int | None = None
    """The window in Ollama's Modelfile."""
    slots: int | None = None
    arguments: list[str] = []
    """The command line that a router gives this model's own llama-server."""


class Resident(Struct, frozen=True):
    """A model that Ollama has in memory."""

    name: str
    expires_at: datetime
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    context_length: int = 0


class _Residents(Struct):
    models: list[Resident] | None = None


async def choose_model(backend: Backend, name: str | None, authorization: str | None) -> Listing:
    """The named model, or the only one that the server has, or the only one that it has loaded."""
    listings = [m for m in await backend.listings(authorization) if "completion" in m.capabilities]
    if name:
        chosen = [m for m in listings if full_name(m.name) == full_name(name)]
    else:
        chosen = [m for m in listings if m.loaded] or listings
    if not chosen and isinstance(backend, LlamaServer) and len(listings) == 1:
        chosen = [m for m in listings if m.loaded]  # It answers to any name.
    if len(chosen) == 1:
        return chosen[0]
    problem = f"There is no chat model {name!r}." if name else "Choose a model with --model."
    names = ", ".join(listing.name for listing in listings) or "none"
    raise UnknownModel(f"{problem} The chat models at {backend.url} are: {names}.")


async def describe(backend: Backend, listing: Listing, authorization: str | None) -> Served:
    async def get(path: str) -> Json:
        return await backend.http.call(path, Json, None, authorization)

    if isinstance(backend, LlamaServer):
        if not listing.loaded:  # A router would load it to answer.
            return Served()
        props = await get("/props?" + urlencode({"model": listing.name}))
        return Served(
            weights=props.get("model_path", ""),
            slots=props.get("total_slots"),
            arguments=(listing.openai.get("status") or {}).get("args", []),
        )
    if not isinstance(backend, Ollama):
        return Served()
    body = {"model": listing.name, "verbose": True}
    show = await backend.http.call("/api/show", Show, body, authorization)
    if show.remote_host:
        raise Unsupported(f"{listing.name} is a cloud model. It doesn't run on this server.")
    stored = named(await entries(backend.http, STORED, authorization), listing.name)
    return Served(
        version=(await get("/api/version"))["version"],
        weights=next(iter(show.weights), ""),
        metadata=show.model_info,
        digest=stored.digest if stored else "",
        num_ctx=show.parameter("num_ctx"),
    )


async def residents(backend: Backend, authorization: str | None) -> dict[str, Resident]:
    """Empty for any server but Ollama."""
    if not isinstance(backend, Ollama):
        return {}
    running = await backend.http.call(LOADED, _Residents, None, authorization)
    return {resident.name: resident for resident in running.models or ()}


@asynccontextmanager
async def left_as_found(
    backend: Backend, listing: Listing, authorization: str | None, say: Say
) -> AsyncIterator[None]:
    """Afterwards unload the model if it wasn't loaded, and bring back any that it displaced."""
    before = await residents(backend, authorization)
    others = await _loaded_names(backend, authorization)
    try:
        yield
    finally:
        try:
            if not listing.loaded and await backend.unload(listing.name, authorization):
                say(f"Unloaded {listing.name}.")
            now = await residents(backend, authorization)
            for old in before.values():
                if _disturbed(old, now.get(old.name)):
                    say(f"Loading {old.name} again, with its window of {old.context_length:,}.")
                    await backend.http.read("/api/generate", _load(old), authorization)
            for name in sorted(others - await _loaded_names(backend, authorization)):
                say(f"Loading {name} again.")
                await backend.model(Request(model=name, authorization=authorization))
        except LeadlineError as error:
            say(f"The server couldn't be put back as it was: {error}")


async def _loaded_names(backend: Backend, authorization: str | None) -> set[str]:
    """Empty for Ollama, whose models are put back with their own windows."""
    listings = [] if isinstance(backend, Ollama) else await backend.listings(authorization)
    return {listing.name for listing in listings if listing.loaded}


def _disturbed(old: Resident, new: Resident | None) -> bool:
    if new is None:
        return old.expires_at > datetime.now(UTC)
    return new.context_length != old.context_length or new.expires_at < old.expires_at - _USUAL_STAY


def _load(old: Resident) -> Json:
    body: Json = {"model": old.name, "options": {"num_ctx": old.context_length}}
    stay = old.expires_at - datetime.now(UTC)
    if stay > _USUAL_STAY:
        body["keep_alive"] = -1 if stay > _FOR_EVER else stay.total_seconds()
    return body
