"""Checks of the flags that llama-server was started with."""

from collections.abc import Iterator

from leadline.doctor.attention import Attention
from leadline.doctor.findings import Finding
from leadline.doctor.host import Process
from leadline.doctor.subject import Subject, whole_number
from leadline.tokens.gguf import read_metadata

_CTX_SIZE = ("-c", "--ctx-size", "LLAMA_ARG_CTX_SIZE")
_PARALLEL = ("-np", "--parallel", "LLAMA_ARG_N_PARALLEL")
_CHECKPOINTS = ("-ctxcp", "--ctx-checkpoints", "--swa-checkpoints", "LLAMA_ARG_CTX_CHECKPOINTS")
_USUAL_CHECKPOINTS = 32
_TOKENS_PER_CHECKPOINT = 120
"""With one for so many tokens of the window, none that warming made is dropped."""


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


def check_cache_flags(subject: Subject) -> Iterator[Finding]:
    """Sliding-window and hybrid models resume a changed prompt only from a checkpoint."""
    if not (process := _process(subject)):
        return
    try:
        kinds = Attention(read_metadata(subject.served.weights)).kinds
    except (OSError, ValueError):
        return
    recurs = "hybrid" in kinds or "recurrent" in kinds
    slides = "sliding-window" in kinds and not process.switch("--swa-full", "LLAMA_ARG_SWA_FULL")
    if not (recurs or slides):
        return
    given = process.flag(*_CHECKPOINTS)
    kept = _USUAL_CHECKPOINTS if given is None else whole_number(given) or 0
    wanted = subject.model.window // _TOKENS_PER_CHECKPOINT
    fixes = []
    if not recurs:
        fixes.append("--swa-full lets it resume anywhere, with a full-size cache.")
    if kept < wanted:
        fixes.append(f"--ctx-checkpoints {wanted} covers the window, at some memory for each.")
    if fixes:
        yield Finding(
            "resumes-from-checkpoints",
            "info",
            "When a prompt changes in the middle, this model resumes only from a checkpoint, "
            f"and the server keeps {kept}.",
            {"attention": kinds, "checkpoints": kept},
            " ".join(fixes),
        )


def _process(subject: Subject) -> Process | None:
    return subject.process if subject.manual.program == "llama-server" else None
