"""Embeddings for recall: each text's vector is fetched once, and kept."""

from collections.abc import Awaitable, Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from leadline.conversation import UpstreamError
from leadline.fit.cache import Cache

_BATCH = 32
_CACHE_BYTES = 32 << 20

Vector = NDArray[np.float16]
Fetch = Callable[[Sequence[str]], Awaitable[list[list[float]]]]


class Similarity:
    """The `Likeness` for one request. It holds the vectors that the cache might let go of."""

    def __init__(self, name: str, vectors: dict[str, Vector]) -> None:
        self.name, self._vectors = name, vectors

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]:
        """A text that has no vector is like no other."""
        nothing = np.zeros_like(next(iter(self._vectors.values())))
        texts = (question, *passages)
        matrix = np.array([self._vectors.get(text, nothing) for text in texts], np.float32)
        return list(np.einsum("ij,j", matrix[1:], matrix[0]).tolist())  # `@` starts BLAS threads.


class Embedder:
    """One embedding model, and the unit vectors that it has given."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._known: Cache[Vector] = Cache(_CACHE_BYTES)

    async def similarity(self, texts: Sequence[str], fetch: Fetch) -> Similarity:
        """Raises LeadlineError."""
        texts = list(dict.fromkeys(texts))
        cached = zip(texts, self._known.get_all(texts), strict=True)
        vectors = {text: vector for text, vector in cached if vector is not None}
        missing = [text for text in texts if text not in vectors]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            for text, given in zip(batch, await fetch(batch), strict=True):
                vectors[text] = vector = _unit(given)
                self._known.put(text, vector, vector.nbytes + 2 * len(text))
        if len(set(map(len, vectors.values()))) > 1:
            self._known = Cache(_CACHE_BYTES)
            raise UpstreamError(f"The vectors of {self._name} have changed their length.")
        return Similarity(self._name, vectors)


def _unit(vector: Sequence[float]) -> Vector:
    array = np.array(vector, np.float64)
    return (array / (np.sqrt(np.square(array).sum()) or 1)).astype(np.float16)
