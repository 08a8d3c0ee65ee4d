"""How each server is doing, and what holds for each of its models."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from yarl import URL

from leadline.backends import Listing, full_name
from leadline.backends.base import FRESH_SECONDS
from leadline.conversation import Json, LeadlineError, Unreachable
from leadline.guard import Guard, Router, Settings
from leadline.store.profiles import Profile, choose, stored_name

PATIENCE_SECONDS = 5


class Upstream(Struct, frozen=True):
    url: str
    guard: Guard | None = None
    listings: Sequence[Listing] = ()
    trouble: str = ""


class Seen(Struct, frozen=True):
    """What held for a model's last request."""

    time: float
    window: int
    safe_depth: int | None


async def survey(router: Router, authorization: str | None, grace: float) -> list[Upstream]:
    """Ask all servers at once. When one has listed its models, the rest have `grace` seconds."""
    loop = asyncio.get_running_loop()
    start = loop.time()
    deadlines: set[asyncio.Timeout] = set()

    async def ask(url: str) -> Upstream:
        shown = str(URL(url).with_user(None))
        try:
            async with asyncio.timeout(PATIENCE_SECONDS) as deadline:
                deadlines.add(deadline)
                await asyncio.sleep(0)  # Every deadline is set before any server has answered.
                guard = await router.guard(url, authorization)
                listings = await guard.backend.listings(authorization)
        except TimeoutError:
            return Upstream(shown, trouble=f"{shown} didn't answer in {loop.time() - start:.1f} s.")
        except LeadlineError as error:
            return Upstream(shown, trouble=_trouble(shown, error))
        finally:
            deadlines.discard(deadline)
        for other in deadlines:
            if not other.expired():
                other.reschedule(min(other.when() or 0, loop.time() + grace))
        return Upstream(shown, guard, listings)

    return await asyncio.gather(*map(ask, router.urls))


def _trouble(url: str, error: LeadlineError) -> str:
    if isinstance(error, Unreachable):
        return f"No server answers at {url}. Check that it is running."
    if error.status in (401, 403):
        return f"{url} wants a key, or another one. Start Leadline with --upstream-key."
    return f"{url} didn't list its models: {error}"


def models(
    upstreams: Sequence[Upstream], profiles: Sequence[Profile] | None, seen: Mapping[str, Seen]
) -> Iterator[Json]:
    """Of two models with one name, requests go to the first. `profiles` is None if unreadable."""
    names = set()
    for upstream in upstreams:
        for listing in upstream.listings:
            guard, name, last = upstream.guard, full_name(listing.name), seen.get(listing.name)
            if guard and name not in names and "completion" in listing.capabilities:
                names.add(name)
                settings = guard.settings.for_model(listing.name)
                yield {
                    "name": listing.name,
                    "server": guard.backend.kind,
                    "loaded": listing.loaded,
                    "window": last.window
                    if last and guard.backend.sets_window
                    else guard.window(listing),
                    "trained_window": listing.trained_window,
                    "safe_depth": safe_depth(listing, settings, profiles, last),
                }


def safe_depth(
    listing: Listing, settings: Settings, profiles: Sequence[Profile] | None, last: Seen | None
) -> str:
    """A profile holds only for the weights and the KV cache that it measured. Where only a request
    can confirm those, this says so."""
    if settings.policy == "observe":
        return "no safe depth is enforced, as the policy is to observe"
    if settings.safe_depth:
        return f"safe depth {settings.safe_depth:,}, from the settings"
    if profiles is None:
        return "safe depth unknown, as the store can't be read"
    named = [profile for profile in profiles if profile.model == stored_name(listing.name)]
    if not named:
        return "no safe depth applied"
    profile, _ = choose(named, listing.digest or named[-1].digest, None)
    if profile is None:
        return "no safe depth: the model has changed since its probe"
    if not profile.caps:
        return f"no limit: it held at {profile.safe_tokens:,}, the deepest tried"
    if (listing.digest or not profile.digest) and not profile.kv_cache:
        return f"safe depth {profile.safe_tokens:,}"
    if not last or last.time <= named[-1].applied + FRESH_SECONDS:
        return f"safe depth {profile.safe_tokens:,}, if the model is unchanged since its probe"
    if last.safe_depth:
        return f"safe depth {last.safe_depth:,} at the last request"
    return "no safe depth at the last request: the model or its KV cache has changed"
