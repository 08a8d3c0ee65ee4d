"""Checks of the flags that llama-server was started with."""

from collections.abc import Iterator

from leadline.doctor.findings import Finding
from leadline.doctor.host import Process
from leadline.doctor.subject import Subject, whole_number

_CTX_SIZE = ("-c", "--ctx-size", "LLAMA_ARG_CTX_SIZE")
_PARALLEL = ("-np", "--parallel", "LLAMA_ARG_N_PARALLEL")


def ctx_size(subject: Subject) -> int | None:
    process = _process(subject)
    return whole_number(process.flag(*_CTX_SIZE)) if process else None


def check_window_flags(subject: Subject) -> Iterator[Finding]:
    process, slots = _process(subject), subject.served.slots or 1
    if not process:
        return
    automatic = not whole_number(process.flag(*_PARALLEL))
    if slots > 1 and (automatic or process.switch("-kvu", "--kv-unified", "LLAMA_ARG_KV_UNIFIED")):
        window = subject.model.window
        pool = whole_number(process.flag(*_CTX_SIZE)) or window
        if pool < slots * window:
            yield Finding(
                "shared-window",
                "info",
                f"{slots} slots share one cache, so long requests that each fit can fail together.",
                {"slots": slots, "window": window, "cache_tokens": max(pool, window)},
                f"Pass --parallel 1, or --parallel {slots} --ctx-size {slots * window}.",
            )
    if process.switch("--context-shift", "LLAMA_ARG_CONTEXT_SHIFT"):
        yield Finding(
            "context-shift",
            "warning",
            "A reply that fills the window goes on by dropping part of the prompt, unreported.",
            {"flag": "--context-shift"},
            "Remove that flag, or put `leadline serve` in front, which caps replies.",
        )


def _process(subject: Subject) -> Process | None:
    return subject.process if subject.manual.program == "llama-server" else None
