"""The models that Ollama has in memory, and how to put them back as they were."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from leadline.backends.facts import Resident
from leadline.backends.http import Http
from leadline.backends.ollama.catalog import LOADED
from leadline.backends.ollama.protocol import GENERATE
from leadline.conversation import Json

_USUAL_STAY = timedelta(minutes=5)
_FOR_EVER = timedelta(days=365)


class _Residents(Struct):
    models: list[Resident] | None = None


async def read(http: Http, authorization: str | None) -> dict[str, Resident]:
    running = await http.call(LOADED, _Residents, None, authorization)
    return {resident.name: resident for resident in running.models or ()}


async def restore(
    http: Http,
    before: Mapping[str, Resident],
    authorization: str | None,
    say: Callable[[str], None],
) -> None:
    now = await read(http, authorization)
    for old in before.values():
        if _disturbed(old, now.get(old.name)):
            say(f"Loading {old.name} again, with its window of {old.context_length:,}.")
            await http.read(GENERATE, _load(old), authorization)


def _stay(resident: Resident) -> timedelta:
    return resident.expires_at - datetime.now(UTC) if resident.expires_at else _USUAL_STAY


def _disturbed(old: Resident, new: Resident | None) -> bool:
    if new is None:
        return _stay(old) > timedelta(0)
    return new.context_length != old.context_length or _stay(new) < _stay(old) - _USUAL_STAY


def _load(old: Resident) -> Json:
    body: Json = {"model": old.name, "options": {"num_ctx": old.context_length}}
    if (stay := _stay(old)) > _USUAL_STAY:
        body["keep_alive"] = -1 if stay > _FOR_EVER else stay.total_seconds()
    return body
