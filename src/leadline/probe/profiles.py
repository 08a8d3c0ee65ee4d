"""From a run to the profile that `serve` enforces."""

import time
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from leadline.conversation import BadRequest
from leadline.probe.files import read_text
from leadline.probe.records import ProbeSettings
from leadline.probe.summary import Summary
from leadline.store import Store
from leadline.store.profiles import Profile, Profiles, choose

_CONDITIONS = ("filler", "filler_in", "mode", "think")
"""The settings that change how hard a suite is."""


class Applied(Struct, frozen=True):
    profile: Profile
    kept_because: str = ""
    """Why the earlier depth stayed. Empty if the run's own depth was stored."""


def apply_run(store: Store, summary: Summary) -> Applied:
    """Raises BadRequest for a run that is unfinished or has no safe depth."""
    old, chosen = in_force(store, summary), [trial for trial in summary.recall if trial.chosen]
    if old and chosen and summary.finished and summary.safe_tokens is None:
        applied = Applied(old, f"run {summary.run} has no safe depth")
    else:
        applied = _merged(old, summary)
    for trial in chosen:
        applied = replace(applied, profile=replace(applied.profile, recall_tokens=trial.tokens))
    Profiles(store).put(applied.profile)
    return applied


def guard_profile(
    store: Store, summary: Summary, applying: bool, notify: Callable[[str], None]
) -> Profile | None:
    """The profile for a guarded pass: the one that `serve` would use, else this run's."""
    profile = in_force(store, summary)
    if summary.safe_tokens and applying:
        profile = _merged(profile, replace(summary, finished=True)).profile
    elif summary.safe_tokens and not (profile and profile.caps):
        profile = _profile_of(replace(summary, finished=True))
    if profile and profile.caps and profile.safe_tokens < summary.depths[-1].tokens:
        return profile
    notify(
        f"The guard would leave these prompts alone, as {summary.model} has no safe depth below "
        "them. To try one, use `leadline profile set`."
    )
    return None


def in_force(store: Store, summary: Summary) -> Profile | None:
    return choose(Profiles(store).named(summary.model), summary.digest, summary.kv_cache)[0]


def _profile_of(summary: Summary) -> Profile:
    if not summary.finished:
        raise BadRequest(f"Run {summary.run} can't be applied: it is unfinished.")
    if summary.safe_tokens is None:
        raise BadRequest(f"Run {summary.run} has no safe depth to apply: {summary.reason}.")
    degraded = [depth.tokens for depth in summary.depths if depth.verdict == "degraded"]
    return Profile(
        model=summary.model,
        digest=summary.digest,
        kv_cache=summary.kv_cache or "",
        safe_tokens=summary.safe_tokens,
        caps=bool(degraded),
        source=f"run {summary.run}, {_work(summary)}",
        applied=time.time(),
        degraded_tokens=max(degraded, default=None),
    )


def _work(summary: Summary) -> str:
    """The suite's name, and each condition that isn't the usual one."""
    usual, parts = ProbeSettings(), [summary.suite]
    for name in _CONDITIONS:
        if (value := getattr(summary.settings, name)) != getattr(usual, name):
            # A filler may be a file. A Windows path splits at both kinds of slash.
            parts.append(f"{name.replace('_', ' ')} {PureWindowsPath(str(value)).name}")
    return ", ".join(parts)


def _merged(old: Profile | None, summary: Summary) -> Applied:
    """A cap may always tighten. It loosens only as far as the same work is shown to hold."""
    new = _profile_of(summary)
    if old is None:
        return Applied(new)
    new = replace(new, recall_tokens=old.recall_tokens)
    if not old.caps or (new.caps and new.safe_tokens < old.safe_tokens):
        return Applied(new)
    if old.work not in ("", new.work):
        return Applied(old, f"it was measured on {old.work}, and this run on {new.work}")
    if new.safe_tokens <= old.safe_tokens and not new.caps:
        return Applied(old, f"run {summary.run} shows nothing past {new.safe_tokens:,} tokens")
    if old.degraded_tokens and new.safe_tokens >= old.degraded_tokens:
        return Applied(replace(new, caps=summary.verdict != "held"))
    deepest = max(old.degraded_tokens or 0, new.degraded_tokens or 0)
    return Applied(replace(new, caps=True, degraded_tokens=deepest or None))


def profiles_named(store: Store, model: str) -> list[Profile]:
    """Raises BadRequest if there are none."""
    if not (profiles := Profiles(store).named(model)):
        raise BadRequest(f"There is no profile for {model!r}. See `leadline profile`.")
    return profiles


def set_profile(store: Store, model: str, safe_tokens: int) -> Profile:
    """A depth of the user's own choosing, for the name whatever its weights."""
    earlier = Profiles(store).named(model)
    profile = Profile(
        model=model,
        digest="",
        kv_cache="",
        safe_tokens=safe_tokens,
        caps=True,
        source="set",
        applied=time.time(),
        recall_tokens=earlier[-1].recall_tokens if earlier else None,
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
        sizes = (profile.safe_tokens, profile.degraded_tokens, profile.recall_tokens)
        if not (all(n is None or 0 < n < 2**31 for n in sizes) and 0 <= profile.applied < 2**33):
            raise BadRequest(f"{path}: the profile of {profile.model} has a figure out of range.")
    for profile in profiles:
        Profiles(store).put(profile)
    return profiles
