"""Reads how a server words a failure: what kind it is, and the sizes that it gives."""

import re

from leadline.conversation import (
    Finish,
    LeadlineError,
    Overflow,
    PoolFull,
    UnknownModel,
    UpstreamError,
)

_OVERFLOW = re.compile(
    "exceeds the context length|longer than the context length|exceeded max context"  # Ollama
    "|exceed_context_size_error|exceeds the available context size"  # llama-server
    "|is too large to process"
    "|maximum context length|maximum model length"  # vLLM
    "|longer than the model's context length|exceeds the maximum allowed length"  # SGLang
    "|exceed context window"  # llama-cpp-python
    "|greater than the context length|does not fit in context length"  # LM Studio
    "|Cannot truncate prompt with n_keep|Trying to keep the first"
    "|context_length_exceeded"  # OpenAI's code, which others copy
)
_NUMBER = r"(\d{1,10})\b"
# vLLM's "at least N" and LM Studio's `n_keep` are not the whole prompt, so they don't match.
_PROMPT_TOKENS = re.compile(
    rf"n_prompt_tokens\W+{_NUMBER}"
    rf"|(?:request|input|input length) \({_NUMBER} tokens\)"
    rf"|(?:has|contains) {_NUMBER} input tokens"
    rf"|\({_NUMBER} in (?:the messages|your prompt)"
    rf"|{_NUMBER} tokens from the input"
    rf"|(?:prompt \(length |Requested tokens \(){_NUMBER}",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    rf"n_ctx\W+{_NUMBER}"
    rf"|(?:context (?:size|length|window)|(?:model|allowed) length) "
    rf"(?:is |of only |of |\(){_NUMBER}"
)
# llama-server gives these the status 500, which clients retry, though the request is at fault.
_BAD_HISTORY = re.compile("Jinja Exception|Failed to parse tool call arguments")
_FAILED = re.compile("abort|error|fail|cancel|timeout|interrupt|filter|closed", re.IGNORECASE)
_CUT_SHORT = re.compile("length|max_tokens|limit|repetition", re.IGNORECASE)
_NO_MODEL = re.compile(r"\bmodel\b.*(not found|does not exist)", re.IGNORECASE)


def refusal(error: object, status: int = 502) -> LeadlineError:
    """Leadline's error for a server's `error` value, which is a text or an object."""
    whole = str(error)
    message = str(error.get("message", error)) if isinstance(error, dict) else whole
    if _OVERFLOW.search(whole):
        return Overflow(message, _number(_PROMPT_TOKENS, whole), _number(_WINDOW, whole))
    if "Context size has been exceeded" in message:
        return PoolFull(message, 503)
    if status in (400, 404) and _NO_MODEL.search(message):
        return UnknownModel(message)
    if status == 500 and _BAD_HISTORY.search(message):
        status = 400
    return UpstreamError(message, status if status >= 400 else 502)


def finish_of(reason: str) -> Finish:
    """How a reply ended. Raises `UpstreamError` if the server's reason names a failure."""
    if _FAILED.search(reason):
        raise UpstreamError(f"The server broke off its reply, with the finish reason '{reason}'.")
    return "length" if _CUT_SHORT.search(reason) else "stop"


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) or None if found else None
