"""Applied safe depths, which `serve` keeps prompts inside."""

from collections.abc import Sequence

from msgspec import Struct, convert
from msgspec.structs import astuple

from leadline.store.database import Store


class Profile(Struct, frozen=True, kw_only=True):
    model: str
    digest: str
    """Empty in a profile that was set for a name, whatever its weights."""
    kv_cache: str
    """Empty where the server didn't tell."""
    safe_tokens: int
    caps: bool
    """False when no depth degraded: the model held as deep as it was tried."""
    source: str
    """`set`, or the run and its work, as in `run 3, tools`."""
    applied: float
    degraded_tokens: int | None = None
    """The deepest depth that degraded. Only a run that holds there lifts the cap."""
    recall_tokens: int | None = None
    """The most to quote for one turn. None leaves the default."""

    @property
    def work(self) -> str:
        """The suite and conditions that measured the depth. Empty if it was set by hand."""
        return self.source.partition(", ")[2]

    @property
    def limit(self) -> int | None:
        """The most prompt tokens to forward."""
        return self.safe_tokens if self.caps else None

    def mismatch(self, digest: str, kv_cache: str | None) -> str:
        """Why this profile isn't for the model as it runs now. Empty if it is."""
        if self.digest and self.digest != digest:
            return "the model has changed since"
        if self.kv_cache and kv_cache and self.kv_cache != kv_cache:
            return f"it is for a {self.kv_cache} KV cache, and the server now uses {kv_cache}"
        return ""


def choose(
    profiles: Sequence[Profile], digest: str, kv_cache: str | None
) -> tuple[Profile | None, str]:
    """Of one name's profiles, the one in force, or else a notice that says why none is."""
    fitting = [profile for profile in profiles if not profile.mismatch(digest, kv_cache)]
    if fitting:
        # Where the server doesn't tell its cache type several can fit, and the lowest is safe.
        return min(fitting, key=lambda profile: (not profile.caps, profile.safe_tokens)), ""
    if not profiles:
        return None, ""
    last = profiles[-1]
    return None, (
        f"The safe depth of {last.safe_tokens} tokens for {last.model} is ignored: "
        f"{last.mismatch(digest, kv_cache)}. Run `leadline probe --apply` again."
    )


def stored_name(model: str) -> str:
    """Ollama takes a name in any case, with or without its default tag."""
    return model.lower().removesuffix(":latest")


class Profiles:
    """Nothing is cached, so a profile that another process applies is seen at once."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[Profile]:
        return self._select("ORDER BY model, applied")

    def named(self, model: str) -> list[Profile]:
        return self._select("WHERE model = ? ORDER BY applied", stored_name(model))

    def put(self, profile: Profile) -> None:
        """Replace the name's profiles, but for those of other weights or another cache type."""
        name, digest, kv_cache = stored_name(profile.model), profile.digest, profile.kv_cache
        with self._store.write() as db:
            db.execute(
                "DELETE FROM profiles WHERE model = :name "
                "AND (digest IN (:digest, '') OR :digest = '') "
                "AND (kv_cache IN (:kv_cache, '') OR :kv_cache = '')",
                {"name": name, "digest": digest, "kv_cache": kv_cache},
            )
            values = (name, *astuple(profile)[1:])
            db.execute(f"INSERT INTO profiles VALUES ({', '.join('?' * len(values))})", values)

    def remove(self, model: str) -> int:
        with self._store.write() as db:
            return db.execute(
                "DELETE FROM profiles WHERE model = ?", (stored_name(model),)
            ).rowcount

    def _select(self, clause: str, *values: str) -> list[Profile]:
        fields = Profile.__struct_fields__
        rows = self._store.read(f"SELECT {', '.join(fields)} FROM profiles {clause}", values)
        return [convert(dict(zip(fields, row, strict=True)), Profile, strict=False) for row in rows]
