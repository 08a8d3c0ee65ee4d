"""Embeddings for recall. `fit` does no I/O, so it is stopped and run again for those it lacks."""

from collections.abc import Awaitable, Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from leadline.conversation import UpstreamError
from leadline.fit.cache import Cache

_BATCH = 32
_CACHE_BYTES = 32 << 20

Vector = NDArray[np.float16]
Fetch = Callable[[Sequence[str]], Awaitable[list[list[float]]]]


class Unembedded(Exception):
    def __init__(self, texts: list[str]) -> None:
        self.texts = texts


class Embedder:
    """One embedding model, and the unit vectors that it has given."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.known: Cache[Vector] = Cache(_CACHE_BYTES)

    def keep(self, texts: Sequence[str], given: list[list[float]]) -> list[Vector]:
        vectors = [_unit(vector) for vector in given]
        for text, vector in zip(texts, vectors, strict=True):
            self.known.put(text, vector, vector.nbytes + 2 * len(text))
        return vectors


class Similarity:
    """The `Likeness` for one request. It holds the vectors that the cache might let go of."""

    def __init__(self, embedder: Embedder) -> None:
        self.name = embedder.name
        self._embedder = embedder
        self._held: dict[str, Vector] = {}

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]:
        texts = [question, *passages]
        unheld = [text for text in dict.fromkeys(texts) if text not in self._held]
        cached = zip(unheld, self._embedder.known.get_all(unheld), strict=True)
        self._held |= {text: vector for text, vector in cached if vector is not None}
        if missing := [text for text in unheld if text not in self._held]:
            raise Unembedded(missing)
        vectors = [self._held[text] for text in texts]
        if len(set(map(len, vectors))) > 1:
            self._embedder.known = Cache(_CACHE_BYTES)
            raise UpstreamError(f"The vectors of {self.name} have changed their length.")
        matrix = np.array(vectors, np.float32)
        return list(np.einsum("ij,j", matrix[1:], matrix[0]).tolist())  # `@` starts BLAS threads.

    async def learn(self, texts: list[str], fetch: Fetch) -> None:
        """Raises LeadlineError."""
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            vectors = self._embedder.keep(batch, await fetch(batch))
            self._held.update(zip(batch, vectors, strict=True))


def _unit(vector: Sequence[float]) -> Vector:
    array = np.array(vector, np.float64)
    return (array / (np.sqrt(np.square(array).sum()) or 1)).astype(np.float16)
