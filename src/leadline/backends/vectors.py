"""What is asked of an embedding model, and what it answers."""

from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation import Json, Request

Input = str | list[int]
"""A text, or its token ids."""


class EmbedRequest(Struct, frozen=True, kw_only=True):
    model: str
    inputs: Sequence[Input]
    dimensions: int | None = None
    num_ctx: int | None = None
    """As a `Request`'s."""
    truncate: bool = False
    """The client would rather have an input cut than be refused."""
    authorization: str | None = None
    route: str = ""
    """The route that the client called."""
    extra: Json = {}
    """The client's other fields."""

    @property
    def about(self) -> Request:
        """A request that asks only for the model's facts."""
        return Request(model=self.model, num_ctx=self.num_ctx, authorization=self.authorization)


class Vectors(Struct, frozen=True):
    vectors: list[list[float]]
    tokens: int
    """What the model read. Zero if the server doesn't say."""
    extra: Json = {}
    """The other fields of the server's reply."""


class Head(Struct, frozen=True):
    """The vector for the start of an input that is too long to be read whole."""

    answer: Vectors
    whole_tokens: int | None = None
    """The size of the whole input, if the server can count it."""
