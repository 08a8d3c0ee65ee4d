"""The choices that decide what is forwarded."""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from leadline.backends import full_name
from leadline.conversation import Json

Tokens = Annotated[int, Meta(ge=1, le=2**31)]


class Settings(Struct, frozen=True, kw_only=True):
    policy: Literal["compact", "strict", "observe"] = "compact"
    num_ctx: Tokens | None = None
    tokenizer: str | None = None
    """A tokenizer.json, a GGUF file, a folder with one, or a model on the Hugging Face Hub."""
    reply_reserve: Tokens | None = None
    safe_depth: Tokens | None = None
    """Takes the place of a stored profile."""
    recall: bool = True
    recall_tokens: Tokens | None = None
    """The most to quote for one turn. Takes the place of a stored profile's."""
    documents: Literal["read", "excerpt", "refuse"] = "read"
    warm: bool = True
    usage: Literal["server", "original"] = "server"
    repair: bool = False
    no_think: bool = False
    summarize: str | None = None
    embed_model: str | None = None
    models: dict[str, Json] = {}
    """For each model's name, the fields above that differ."""

    def for_model(self, name: str) -> Self:
        for other, overrides in self.models.items():
            if full_name(other) == full_name(name):
                return replace(self, **overrides)
        return self
