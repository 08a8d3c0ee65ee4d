"""Reads a server's error message: what kind of failure it is, and the sizes that it gives."""

import re

from leadline.conversation import LeadlineError, Overflow, PoolFull, UnknownModel, UpstreamError

_OVERFLOW = re.compile(
    "exceeds the context length|longer than the context length"  # Ollama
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
    return UpstreamError(message, status if status >= 400 else 502)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) or None if found else None
