"""What an engine really allocated. No route tells the KV cache's type, so this reads the log."""

import re

from msgspec.structs import replace

from leadline.probe.records import Subject

VERBOSE_LOG = {"llama.cpp": ("--log-verbosity", "4"), "ollama": ()}
"""The arguments under which each engine logs its buffers."""

_UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_LOAD = re.compile(r"Operation:commit|load_tensors: loading model tensors")


def with_allocation(subject: Subject, log: str) -> Subject:
    """The subject with the figures of the log's last load."""
    log = _LOAD.split(log)[-1]
    # llama.cpp logs the type that it made. Ollama's own engine logs the one that it was left with.
    made = re.findall(r"\bK \((\w+)\):", log)
    left = [kind or "f16" for kind in re.findall(r"KvCacheType:(\w*)", log)]
    kv_bytes = _bytes(r"KV buffer size = *([\d.]+) (\w+)", log)
    kv_bytes = kv_bytes or _bytes(r'msg="kv cache" .*size="([\d.]+) (\w+)"', log)
    memory = _bytes(r"(?:model|KV|RS|compute|output) buffer size = *([\d.]+) (\w+)", log)
    memory = memory or _bytes(r'msg="total memory" size="([\d.]+) (\w+)"', log)
    kind = (made or left or [subject.kv_cache])[-1]
    return replace(subject, kv_cache=kind, kv_bytes=kv_bytes, memory_bytes=memory)


def ignored_setting(subject: Subject) -> str:
    """A note if the type asked for isn't known to be in effect."""
    asked, found = subject.kv_cache_asked, subject.kv_cache
    if asked in (None, found):
        return ""
    if found is None:
        return f"The log of {subject.server} doesn't show that the {asked} KV cache took effect."
    return f"{subject.server} ignored the {asked} KV cache: this run used {found}."


def _bytes(pattern: str, log: str) -> int | None:
    return (
        round(sum(float(n) * _UNITS.get(unit, 0) for n, unit in re.findall(pattern, log))) or None
    )
