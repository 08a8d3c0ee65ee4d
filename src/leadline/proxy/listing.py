"""The routes that list and describe models, for all the servers at once and in either API."""

from datetime import UTC, datetime
from hashlib import sha256

from aiohttp import web

from leadline.backends import Listing
from leadline.conversation import Json, UnknownModel
from leadline.dialects import body
from leadline.dialects.base import given
from leadline.guard import Guard
from leadline.guard.router import answers_to
from leadline.proxy.incoming import Incoming, json_response
from leadline.proxy.relay import destination, model_named, relay, relay_to

# Ollama's clients check the version for features. Leadline's translation has those of this one.
_OLLAMA_VERSION = "0.24.0"
_SINCE = datetime.now(UTC)


async def openai_models(incoming: Incoming) -> web.Response:
    listings = await incoming.router.listings(incoming.authorization)
    return json_response({"object": "list", "data": [_openai(*entry) for entry in listings]})


async def openai_model(incoming: Incoming) -> web.Response:
    name = incoming.path.removeprefix("/v1/models/")
    return json_response(_openai(*await _find(incoming, name)))


async def ollama_models(incoming: Incoming) -> web.StreamResponse:
    """`/api/tags` and `/api/ps`. An Ollama's own entries are passed on whole."""
    guards = await incoming.router.guards(incoming.authorization)
    if len(guards) == 1 and guards[0].backend.api == "ollama":
        return await relay_to(guards[0].backend, incoming, None)
    own: dict[Guard, list[Json]] = {}
    entries = []
    for guard, listing in await incoming.router.listings(incoming.authorization):
        if guard.backend.api == "ollama":
            if guard not in own:
                listed = await guard.backend.http.call(
                    incoming.path, Json, None, incoming.authorization
                )
                own[guard] = listed.get("models") or []
            entries += [entry for entry in own[guard] if entry.get("name") == listing.name]
        elif listing.loaded or incoming.path == "/api/tags":
            entries.append(_ollama(listing))
    return json_response({"models": entries})


async def ollama_show(incoming: Incoming) -> web.StreamResponse:
    """Clients read their window here, so the context length is the one that a request gets."""
    data, charset = await incoming.read(), incoming.http.charset
    name = model_named(data, charset)
    guard = await incoming.router.find(name, incoming.authorization)
    listings = await guard.backend.listings(incoming.authorization)
    if guard.backend.api == "ollama":
        window = next((guard.window(each) for each in listings if answers_to(each, name)), None)
        if not window:
            return await relay_to(guard.backend, incoming, data)
        asked = body.parse(data, charset)
        shown = await guard.backend.http.fields("/api/show", asked, incoming.authorization)
        if isinstance(info := shown.get("model_info"), dict):
            info[f"{info.get('general.architecture')}.context_length"] = window
        return json_response(shown)
    # A server with one model answers to any name.
    listing = listings[0] if len(listings) == 1 else (await _find(incoming, name))[1]
    window = guard.window(listing) or listing.trained_window
    return json_response(
        {
            "modelfile": "",
            "template": "",
            "parameters": f"num_ctx {window}" if window else "",
            "details": _details(),
            "model_info": {"general.architecture": "model"}
            | given(**{"model.context_length": window}),
            "capabilities": listing.capabilities,
            "modified_at": _SINCE,
        }
    )


async def ollama_version(incoming: Incoming) -> web.StreamResponse:
    backend, _ = await destination(incoming)
    if backend.api == "ollama":
        return await relay_to(backend, incoming, None)
    return json_response({"version": _OLLAMA_VERSION})


async def root(incoming: Incoming) -> web.StreamResponse:
    """Ollama's clients ask here whether it is up. A browser gets the server's own page."""
    backend, _ = await destination(incoming)
    if backend.api == "ollama" or "text/html" in incoming.http.headers.get("Accept", ""):
        return await relay(incoming)
    return web.Response(text="Ollama is running")


async def _find(incoming: Incoming, name: str) -> tuple[Guard, Listing]:
    for guard, listing in await incoming.router.listings(incoming.authorization):
        if answers_to(listing, name) or answers_to(listing, f"/{name}"):  # A path as a name.
            return guard, listing
    raise UnknownModel(f"model '{name}' not found")


def _openai(guard: Guard, listing: Listing) -> Json:
    window = guard.window(listing)
    entry = {"id": listing.name, "object": "model", "created": 0, "owned_by": guard.backend.kind}
    # Clients look for the window under OpenRouter's name or vLLM's.
    return entry | listing.openai | given(context_length=window, max_model_len=window)


def _ollama(listing: Listing) -> Json:
    return {
        "name": listing.name,
        "model": listing.name,
        "modified_at": _SINCE,
        "size": listing.size,
        "digest": sha256(listing.name.encode()).hexdigest(),  # `ollama list` needs one.
        "details": _details(),
    } | given(context_length=listing.window)


def _details() -> Json:
    return {"format": "", "family": "", "parameter_size": "", "quantization_level": ""}
