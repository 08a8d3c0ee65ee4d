"""The ways a request fails. Each dialect spells them for its own clients."""

from msgspec import Struct


class LeadlineError(Exception):
    status = 500
    code = "internal_error"


class BadRequest(LeadlineError):
    status = 400
    code = "invalid_request"


class TooBig(BadRequest):
    """Past one of the stated limits on a request's body."""

    status = 413
    code = "request_too_large"


class Unsupported(BadRequest):
    """Something that can't be guarded, or said in the server's protocol."""

    code = "unsupported"


class UnknownModel(LeadlineError):
    status = 404
    code = "model_not_found"


class Unreachable(LeadlineError):
    status = 502
    code = "upstream_unreachable"


class UpstreamError(LeadlineError):
    """The server refused or broke off. Its own status is kept."""

    code = "upstream_error"

    def __init__(self, message: str, status: int = 502) -> None:
        super().__init__(message)
        self.status = status


class PoolFull(UpstreamError):
    """Requests that fit the server's KV cache alone didn't fit it together."""


class Overflow(LeadlineError):
    """The server said that a prompt is longer than its window."""

    status = 400
    code = "context_length_exceeded"

    def __init__(
        self, message: str, prompt_tokens: int | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.prompt_tokens = prompt_tokens
        """The server's count of the whole prompt, if its error gives one."""
        self.window = window
        """The window that its error names, if any."""


class Sizes(Struct, frozen=True):
    """A prompt's tokens by part. The template's own frame counts with the messages."""

    system: int
    tools: int
    messages: int

    @property
    def total(self) -> int:
        return self.system + self.tools + self.messages


class TooLong(Overflow):
    """Leadline's own refusal. The first two sentences hold the phrases that clients look for."""

    window: int

    def __init__(self, sizes: Sizes, limit: int, window: int, advice: str = "") -> None:
        super().__init__(
            f"prompt is too long: {sizes.total} tokens > {limit} maximum. "
            f"This model's maximum context length is {window} tokens, reply included; "
            f"the input exceeds the context window (context_length_exceeded). "
            f"System text: {sizes.system} tokens, tools: {sizes.tools}, "
            f"messages: {sizes.messages}. {advice}".rstrip(),
            sizes.total,
            window,
        )
        self.sizes, self.limit, self.advice = sizes, limit, advice
