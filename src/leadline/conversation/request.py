"""What a client asks for. Every value keeps the wire form that it came in."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

Kind = Literal["chat", "raw", "infill"]
"""A `chat` goes through the model's template. A `raw` prompt doesn't, and is one user message.
An `infill` is two user messages: the text before the cursor and the text after it."""


class Attachment(Struct, frozen=True):
    """A part of a message that isn't text. It is never cut."""

    url: str
    """An image's data URL or address. Empty for other parts, such as audio."""
    at: int = 0
    """How many characters of the message's text come before it."""
    wire: Json | None = None
    tokens: int | None = None
    """What the server was found to charge for it. None leaves that to the meter's guess."""


class ToolCall(Struct, frozen=True):
    name: str
    arguments: str
    """JSON text, as the model wrote it. It may not parse."""
    id: str = ""

    def argument_object(self) -> Json:
        """For protocols that carry an object. Other text is kept under `raw_arguments`."""
        try:
            return json.decode(self.arguments or "{}", type=Json)
        except (DecodeError, RecursionError):
            return {"raw_arguments": self.arguments}


class Message(Struct, frozen=True):
    role: Role
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    call_id: str = ""
    """For a tool result, the call that it answers. Ollama's clients often leave it out."""
    tool_name: str = ""
    failed: bool = False
    """The client marked this tool result as an error."""
    pinned: bool = False
    """The client asked that this message is never left out or shrunk."""
    folded: tuple[str, ...] = ()
    """System text that was put into `text`, for a template that takes no late system message."""
    wire: Json | None = None
    """The message as the client sent it, with the fields that aren't modelled."""
    edited: bool = False
    """The modelled fields no longer match `wire`."""

    def text_and_calls(self) -> str:
        return "".join([self.text, *(f"\n{call.name} {call.arguments}" for call in self.calls)])

    def with_text(self, text: str) -> Self:
        """Change the text. Attachments keep their places if the old text is still in one piece."""
        start = text.find(self.text) if self.attachments else 0
        moved = tuple(replace(a, at=0 if start < 0 else start + a.at) for a in self.attachments)
        return replace(self, text=text, attachments=moved, edited=True)

    def with_calls(self, calls: Sequence[ToolCall]) -> Self:
        return replace(self, calls=tuple(calls), edited=True)

    def with_thinking(self, thinking: str) -> Self:
        return replace(self, thinking=thinking, edited=True)


class Request(Struct, frozen=True, kw_only=True):
    model: str
    messages: Sequence[Message] = ()
    kind: Kind = "chat"
    tools: Sequence[Json] = ()
    """Definitions in the shape that both upstream protocols take: `{"type", "function"}`."""
    tool_choice: str | Json | None = None
    """In OpenAI's spelling."""
    schema: Json | None = None
    """The JSON Schema that the reply must meet. `{}` asks for any JSON."""
    think: bool | str | None = None
    """On, off or an effort such as `"low"`. None leaves it to the server."""
    max_tokens: int | None = None
    num_ctx: int | None = None
    """The window to ask Ollama for. Other servers fix theirs at launch."""
    tokenizer: str | None = None
    """The user's `--tokenizer` setting for this model. It never comes from a client."""
    options: Json = {}
    """Sampling and loading settings under Ollama's names: `temperature`, `seed`, `stop`..."""
    stream: bool = False
    allow_cut: bool = False
    """Let the server cut the prompt as it would without Leadline."""
    strict: bool = False
    """The client would rather be refused than have its prompt compacted."""
    expect: Json | None = None
    """What the client says that a good reply holds, in a suite's spelling."""
    origins: Sequence[int] = ()
    """Each message's index in the client's own list, where they differ. -1 is not in that list."""
    authorization: str | None = None
    """The client's Authorization header, which goes on every call made for this request."""
    route: str = ""
    """The route that `wire` was written for, such as `/api/chat`."""
    wire: Json = {}
    """The body as the client sent it."""
    extra: Json = {}
    """The fields of `wire` that its dialect doesn't model. They survive translation."""
