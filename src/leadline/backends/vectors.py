"""What backends add to the types for embeddings."""

from msgspec import Struct

from leadline.conversation import Request
from leadline.conversation.embedding import EmbedRequest, Vectors


class Head(Struct, frozen=True):
    """The vector for the start of an input that is too long to be read whole."""

    answer: Vectors
    whole_tokens: int | None = None
    """The size of the whole input, if the server can count it."""


def about(request: EmbedRequest) -> Request:
    """A request that asks only for the embedding model's facts."""
    return Request(
        model=request.model, num_ctx=request.num_ctx, authorization=request.authorization
    )
