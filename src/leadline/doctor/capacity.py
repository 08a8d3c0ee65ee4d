"""How much context fits in memory, beside what is allocated, measured safe and really used."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends import Backend, Listing, Served, connect
from leadline.conversation import BadRequest, Request, Unsupported
from leadline.doctor import served
from leadline.doctor.attention import BATCH, CACHE_TYPES, Attention
from leadline.doctor.gpus import find_gpus
from leadline.doctor.host import is_local
from leadline.store import Store
from leadline.store.ledger import Ledger
from leadline.store.profiles import Profiles, choose
from leadline.tokens.gguf import read_metadata

_SHARD = re.compile(r"-\d{5}(?=-of-(\d{5})\.gguf$)")
_SPARE = 0.05


class Question(Struct, frozen=True, kw_only=True):
    memory: int | None = None
    headroom: int | None = None
    tokens: int | None = None


class Cache(Struct, frozen=True, kw_only=True):
    token_bytes: int
    """What each further token costs, once any sliding layers are full."""
    kv_bytes: int
    """Keys and values for a window of `Capacity.tokens`."""
    fits_tokens: int | None
    """None if the memory is unknown, or if context costs no memory."""


class Capacity(Struct, frozen=True, kw_only=True):
    model: str
    architecture: str
    known: bool
    attention: list[str]
    weights_bytes: int
    state_bytes: int
    memory_bytes: int | None
    memory_source: str
    headroom_bytes: int
    tokens: int
    caches: dict[str, Cache | None]
    """None for a type that this model can't use."""
    trained_tokens: int | None
    served: bool = False
    """A file has none of the figures that follow."""
    allocated_tokens: int | None = None
    safe_tokens: int | None = None
    safe_is_lower_bound: bool = False
    peak_tokens: int | None = None
    notes: list[str] = []


def file_capacity(path: Path, question: Question) -> Capacity:
    shards = [path]
    if found := _SHARD.search(path.name):
        numbers = range(1, max(int(found[1]), 1) + 1)
        shards = [path.with_name(_SHARD.sub(f"-{n:05}", path.name)) for n in numbers]
    try:
        metadata, size = read_metadata(shards[0]), sum(shard.stat().st_size for shard in shards)
    except OSError as error:
        raise BadRequest(f"{error.filename or path} can't be read: {error.strerror}.") from None
    except ValueError as error:
        raise BadRequest(f"{error}.") from None
    return _capacity(path.name, metadata, size, question, local=True)


async def served_capacity(
    url: str, name: str | None, question: Question, store: Store, authorization: str | None = None
) -> Capacity:
    """Loads nothing."""
    async with connect(url, authorization) as backend:
        listing = await served.choose_model(backend, name, authorization)
        facts = await backend.describe(listing, authorization)
        metadata = facts.metadata or _file_metadata(backend, listing, facts)
        resident = (await backend.residents(authorization)).get(listing.name)
        allocated = resident.context_length if resident else listing.window
        allocated = allocated if listing.loaded else None
        profiles, digest, kv_cache = Profiles(store).named(listing.name), facts.digest, None
        if profiles and not digest:
            model = await backend.model(Request(model=listing.name, authorization=authorization))
            digest, kv_cache = model.digest, model.kv_cache
    profile, notice = choose(profiles, digest, kv_cache)
    question = replace(question, tokens=question.tokens or allocated)
    sizes = _capacity(listing.name, metadata, listing.size, question, local=is_local(backend.url))
    return replace(
        sizes,
        served=True,
        allocated_tokens=allocated,
        safe_tokens=profile.safe_tokens if profile else None,
        safe_is_lower_bound=bool(profile and not profile.caps),
        peak_tokens=Ledger(store).peak(listing.name),
        notes=[*sizes.notes, notice] if notice else sizes.notes,
    )


def _file_metadata(backend: Backend, listing: Listing, facts: Served) -> dict[str, Any]:
    try:
        return read_metadata(facts.weights)
    except (OSError, ValueError):
        raise Unsupported(
            f"{backend.kind} doesn't tell the shape of {listing.name}, and its file is out of "
            "reach. Run `leadline capacity FILE` on its GGUF file."
        ) from None


def _capacity(
    name: str, metadata: Mapping[str, Any], weights: int, question: Question, *, local: bool
) -> Capacity:
    try:
        attention = Attention(metadata)
    except ValueError as error:
        raise BadRequest(f"{name} can't be sized: {error}.") from None
    memory, source = (question.memory, "given") if question.memory else _memory(local)
    headroom = question.headroom
    if headroom is None:
        headroom = _batch_bytes(metadata, attention) + int((memory or 0) * _SPARE)
    tokens = question.tokens or attention.trained_window or 4096

    def cache(kind: str) -> Cache:
        return Cache(
            token_bytes=attention.token_bytes(kind),
            kv_bytes=attention.cache_bytes(kind, tokens),
            fits_tokens=memory and attention.tokens_within(kind, memory - weights - headroom),
        )

    notes = []
    if not attention.known:
        notes.append(
            f"Leadline doesn't know the architecture {attention.architecture!r}. These figures "
            "are estimates: they take each layer with KV heads to keep every token."
        )
    if memory is None:
        notes.append("The server is on another machine. Give its memory with --memory.")
    elif weights + headroom > memory:
        notes.append("The weights and the headroom alone don't fit in this memory.")
    return Capacity(
        model=name,
        architecture=attention.architecture,
        known=attention.known,
        attention=attention.kinds,
        weights_bytes=weights,
        state_bytes=attention.state_bytes,
        memory_bytes=memory,
        memory_source=source,
        headroom_bytes=headroom,
        tokens=tokens,
        caches={kind: cache(kind) if attention.takes(kind) else None for kind in CACHE_TYPES},
        trained_tokens=attention.trained_window,
        notes=notes,
    )


def _memory(local: bool) -> tuple[int | None, str]:
    if not local:
        return None, "unknown"
    if gpus := find_gpus():
        return sum(gpu.total_bytes for gpu in gpus), " + ".join(gpu.name for gpu in gpus)
    return psutil.virtual_memory().total, "RAM"


def _batch_bytes(metadata: Mapping[str, Any], attention: Attention) -> int:
    """Most of the server's compute buffer: a batch's logits and activations, as 32-bit floats."""
    tokens = metadata.get("tokenizer.ggml.tokens")
    return BATCH * 4 * ((len(tokens) if isinstance(tokens, list) else 0) + attention.width)
