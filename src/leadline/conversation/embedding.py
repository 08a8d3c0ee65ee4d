"""What is asked of an embedding model, and what it answers."""

from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation.request import Json

Input = str | list[int]
"""A text, or its token ids."""


class EmbedRequest(Struct, frozen=True, kw_only=True):
    model: str
    inputs: Sequence[Input]
    dimensions: int | None = None
    num_ctx: int | None = None
    """The window to ask for, where a request can choose one."""
    truncate: bool = False
    """The client would rather have an input cut than be refused."""
    authorization: str | None = None
    route: str = ""
    """The route that the client called."""
    extra: Json = {}
    """The client's other fields."""


class Vectors(Struct, frozen=True):
    vectors: list[list[float]]
    tokens: int
    """What the model read. Zero if the server doesn't say."""
    extra: Json = {}
    """The other fields of the server's reply."""
