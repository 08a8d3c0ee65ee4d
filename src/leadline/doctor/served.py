"""What a server says of one model, without loading it, and how to put its models back."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from msgspec import Struct

from leadline.backends import Backend, Listing
from leadline.backends.llama_server import LlamaServer
from leadline.backends.ollama import Ollama, full_name
from leadline.conversation import Json, LeadlineError, UnknownModel, Unsupported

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
    async def get(path: str, body: Json | None = None) -> Json:
        return await backend.http.call(path, Json, body, authorization)

    if isinstance(backend, LlamaServer):
        if not listing.loaded:  # A router would load it to answer.
            return Served()
        props = await get("/props?" + urlencode({"model": listing.name}))
        return Served(weights=props.get("model_path", ""), slots=props.get("total_slots"))
    if not isinstance(backend, Ollama):
        return Served()
    show = await get("/api/show", {"model": listing.name, "verbose": True})
    if show.get("remote_host"):
        raise Unsupported(f"{listing.name} is a cloud model. It doesn't run on this server.")
    weights = re.search(r"^FROM (.*)", show.get("modelfile", ""), re.MULTILINE)
    num_ctx = re.search(r"^num_ctx\s+(\d+)$", show.get("parameters", ""), re.MULTILINE)
    tags = (await get("/api/tags"))["models"]
    return Served(
        version=(await get("/api/version"))["version"],
        weights=weights[1] if weights else "",
        metadata=show.get("model_info"),
        digest=next((tag["digest"] for tag in tags if tag["name"] == listing.name), ""),
        num_ctx=int(num_ctx[1]) if num_ctx else None,
    )


async def residents(backend: Backend, authorization: str | None) -> dict[str, Resident]:
    """Empty for any server but Ollama."""
    if not isinstance(backend, Ollama):
        return {}
    running = await backend.http.call("/api/ps", _Residents, None, authorization)
    return {resident.name: resident for resident in running.models or ()}


@asynccontextmanager
async def left_as_found(
    backend: Backend, listing: Listing, authorization: str | None, say: Say
) -> AsyncIterator[None]:
    """Afterwards unload the model if it wasn't loaded, and bring back any that it displaced."""
    before = await residents(backend, authorization)
    try:
        yield
    finally:
        try:
            if not listing.loaded and await backend.unload(listing.name):
                say(f"Unloaded {listing.name}.")
            now = await residents(backend, authorization)
            for old in before.values():
                if _disturbed(old, now.get(old.name)):
                    say(f"Loading {old.name} again, with its window of {old.context_length:,}.")
                    await backend.http.read("/api/generate", _load(old), authorization)
        except LeadlineError as error:
            say(f"The server couldn't be put back as it was: {error}")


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
