"""Finding a Leadline that is running, and asking it about its models."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from yarl import URL

from leadline.backends import bearer, full_name
from leadline.backends.http import Http, open_session, server_url
from leadline.conversation import BadRequest, Json, LeadlineError, UpstreamError
from leadline.proxy import USUAL_PORTS, ProxySettings

_LOOK_SECONDS = 3
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Served(Struct):
    """A model, as Leadline lists it."""

    id: str
    owned_by: str = ""
    aliases: list[str] = []
    context_length: int | None = None


class _List(Struct):
    data: list[Served]


def usual_addresses(settings: ProxySettings, ports: Sequence[int] = USUAL_PORTS) -> list[str]:
    """Where `leadline serve` would listen under these settings."""
    host = _LOOPBACK_FOR.get(settings.host, settings.host)
    chosen = [settings.port] if settings.port else ports
    return [str(URL.build(scheme="http", host=host, port=port)) for port in chosen]


async def find_leadline(addresses: Sequence[str]) -> str | None:
    """The first of these addresses at which a Leadline answers. No key is sent to find out."""
    async with open_session() as session:
        for url in map(server_url, addresses):
            with suppress(LeadlineError, TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    if await _is_leadline(Http(session, url)):
                        return url
    return None


async def served_models(url: str, key: str) -> list[Served]:
    async with open_session() as session:
        try:
            return (await Http(session, url).call("/v1/models", _List, None, bearer(key))).data
        except UpstreamError as error:
            if error.status != 401:
                raise
            option = "--api-key" if _wants_own_key(error) else "--upstream-key"
            raise BadRequest(f"{str(error).rstrip('.')}. Give the key with {option}.") from error


async def loaded_model(url: str, key: str, name: str) -> Served:
    """The model with its real window. Counting a prompt loads it, which is how Ollama tells."""
    question = {"model": name, "messages": [{"role": "user", "content": "Hello."}]}
    async with open_session() as session:
        await Http(session, url).call("/v1/messages/count_tokens", Json, question, bearer(key))
    models = await served_models(url, key)
    for model in models:
        if full_name(name) in map(full_name, (model.id, *model.aliases)):
            return model
    return models[0] if len(models) == 1 else Served(name)  # One model answers to any name.


async def _is_leadline(http: Http) -> bool:
    try:
        return "leadline" in await http.call("/leadline/health", Json)
    except UpstreamError as error:
        return _wants_own_key(error)


def _wants_own_key(error: UpstreamError) -> bool:
    return error.status == 401 and "Leadline's API key" in str(error)
