"""From a run to the profile that `serve` enforces."""

import time
from collections.abc import Callable

from leadline.conversation import BadRequest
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
