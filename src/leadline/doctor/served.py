"""Chooses the model to examine, and puts the server's models back afterwards."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from leadline.backends import Backend, Listing, full_name
from leadline.conversation import LeadlineError, UnknownModel

Say = Callable[[str], None]


async def choose_model(backend: Backend, name: str | None, authorization: str | None) -> Listing:
    """The named model, or the only one that the server has, or the only one that it has loaded."""
    listings = [m for m in await backend.listings(authorization) if "completion" in m.capabilities]
    if name:
        chosen = [m for m in listings if full_name(m.name) == full_name(name)]
    else:
        chosen = [m for m in listings if m.loaded] or listings
    if not chosen and backend.any_name and len(listings) == 1:
        chosen = [m for m in listings if m.loaded]
    if len(chosen) == 1:
        return chosen[0]
    problem = f"There is no chat model {name!r}." if name else "Choose a model with --model."
    names = ", ".join(listing.name for listing in listings) or "none"
    raise UnknownModel(f"{problem} The chat models at {backend.url} are: {names}.")


@asynccontextmanager
async def left_as_found(
    backend: Backend, listing: Listing, authorization: str | None, say: Say
) -> AsyncIterator[None]:
    """Afterwards unload the model if it wasn't loaded, and bring back any that it displaced."""
    listings = await backend.listings(authorization)
    residents = await backend.residents(authorization)
    try:
        yield
    finally:
        try:
            if not listing.loaded and await backend.unload(listing.name, authorization):
                say(f"Unloaded {listing.name}.")
            await backend.restore(listings, residents, authorization, say)
        except LeadlineError as error:
            say(f"The server couldn't be put back as it was: {error}")
