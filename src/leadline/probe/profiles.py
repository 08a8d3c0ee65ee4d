"""From a run to the profile that `serve` enforces."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec import DecodeError, json

from leadline.conversation import BadRequest
from leadline.probe.files import read_text
from leadline.probe.summary import Summary
from leadline.store import Store
from leadline.store.profiles import Profile, Profiles, choose


def profile_of(summary: Summary) -> Profile:
    """Raises BadRequest for a run that is unfinished or has no safe depth."""
    if not summary.finished:
        raise BadRequest(f"Run {summary.run} can't be applied: it is unfinished.")
    if summary.safe_tokens is None:
        raise BadRequest(f"Run {summary.run} has no safe depth to apply: {summary.reason}.")
    return Profile(
        model=summary.model,
        digest=summary.digest,
        kv_cache=summary.kv_cache or "",
        safe_tokens=summary.safe_tokens,
        caps=summary.verdict == "degraded",
        source=f"run {summary.run}, {summary.suite}",
        applied=time.time(),
    )


def guard_limit(
    store: Store, summary: Summary, applying: bool, notify: Callable[[str], None]
) -> int | None:
    """The safe depth for a guarded pass: the one that `serve` would use, else this run's."""
    profile, _ = choose(Profiles(store).named(summary.model), summary.digest, summary.kv_cache)
    limit = summary.safe_tokens if summary.verdict == "degraded" else None
    if profile and not (applying and summary.safe_tokens):
        limit = profile.limit or limit
    if limit and limit < summary.depths[-1].tokens:
        return limit
    notify(
        f"The guard would leave these prompts alone, as {summary.model} has no safe depth below "
        "them. To try one, use `leadline profile set`."
    )
    return None


def profiles_named(store: Store, model: str) -> list[Profile]:
    """Raises BadRequest if there are none."""
    if not (profiles := Profiles(store).named(model)):
        raise BadRequest(f"There is no profile for {model!r}. See `leadline profile`.")
    return profiles


def set_profile(store: Store, model: str, safe_tokens: int) -> Profile:
    """A depth of the user's own choosing, for the name whatever its weights."""
    profile = Profile(
        model=model,
        digest="",
        kv_cache="",
        safe_tokens=safe_tokens,
        caps=True,
        source="set",
        applied=time.time(),
    )
    Profiles(store).put(profile)
    return profile


def import_profiles(store: Store, path: Path) -> list[Profile]:
    """From a file that `leadline profile export` wrote."""
    try:
        profiles = json.decode(read_text(path), type=list[Profile])
    except (DecodeError, RecursionError) as error:
        raise BadRequest(f"{path} is not a list of profiles: {error}") from None
    for profile in profiles:
        if not (0 < profile.safe_tokens < 2**31 and 0 <= profile.applied < 2**33):
            raise BadRequest(f"{path}: the profile of {profile.model} has a figure out of range.")
    for profile in profiles:
        Profiles(store).put(profile)
    return profiles
