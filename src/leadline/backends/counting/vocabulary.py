"""Finds a model's vocabulary, checks it against the server's counts, and keeps it."""

import ctypes
import logging
import math
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.counting.download import Download
from leadline.backends.counting.kept import Shelf, key_of
from leadline.backends.counting.server import CountingServer, Detokenizes, in_thread, in_time
from leadline.backends.http import if_served
from leadline.conversation import LeadlineError, Overflow, Unsupported, UpstreamError
from leadline.tokens import calibration, files
from leadline.tokens.recipe import Keys, Recipe, gguf_keys
from leadline.tokens.vocabulary import Vocabulary

log = logging.getLogger("leadline")

_MOST_BOS = 8
_PASSING = (429, 502, 503, 504)
"""A failure with one of these statuses says nothing of what the server can do."""


async def _no_metadata() -> None:
    return None


class Source(Struct, frozen=True):
    """A model, and the places where its vocabulary may be."""

    model: str
    identity: str
    """Changes when the weights, the template or the server's version do."""
    tokenizer: str | None = None
    """The user's setting."""
    names: tuple[str, ...] = ()
    """The server's names and paths for the model, by which to look for it on this machine."""
    metadata: Callable[[], Awaitable[Mapping[str, Any] | None]] = _no_metadata
    """Gives the model's GGUF keys, or None if they are out of reach."""


class Counts(Struct, frozen=True):
    """The server's answers about a few fixed texts."""

    bos: int
    texts: dict[str, int]


class Found:
    def __init__(self, vocabulary: Vocabulary | None, counts: Counts | None) -> None:
        self.vocabulary, self.counts = vocabulary, counts
        """Either is None where there is no way to get it."""


class _Kept(Struct):
    recipe: Recipe
    counts: Counts | None


_SHELF = Shelf("vocabularies", _Kept)
_IN_USE: WeakValueDictionary[str, Found] = WeakValueDictionary()
"""Servers that run the same model share one vocabulary for as long as any of them holds it."""
_BUILDING = threading.Lock()


async def kept_vocabulary(source: Source) -> Found | None:
    """Starts early on a server that has no tokenize route, such as while its model loads.

    `find_vocabulary` has nothing left to do for as long as the caller holds the result.
    """
    return await in_thread(lambda: _kept(_key(source, _file(source), None)))


async def find_vocabulary(
    source: Source, server: CountingServer, prompts: Callable[[], Awaitable[Mapping[str, str]]]
) -> Found:
    """`prompts` gives some chats as the server renders them."""
    counts = await _counts(server) if server.tokenizes else None
    file = await in_thread(partial(_file, source))
    key = _key(source, file, counts)
    if found := await in_thread(partial(_kept, key)):
        return found
    if not server.tokenizes:
        counts = await _counts(server)
    recipe = await _Search(source, server, counts).best(file, prompts)
    if recipe is None:
        return Found(None, counts)
    await in_thread(lambda: _SHELF.put(key, _Kept(recipe, counts)))
    return await in_thread(partial(_use, key, _Kept(recipe, counts)))


def release_memory() -> None:
    """Building frees as much memory as it keeps, and glibc holds on to that unless asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _file(source: Source) -> Path | None:
    if not source.tokenizer:
        return files.find(source.names)
    try:
        return files.named(source.tokenizer)
    except (OSError, ValueError) as error:
        raise _unusable(source, error) from error


def _unusable(source: Source, cause: Exception) -> LeadlineError:
    return UpstreamError(f"The tokenizer {source.tokenizer!r} can't be used: {cause}.", 500)


def _key(source: Source, file: Path | None, counts: Counts | None) -> str:
    stat = file and file.stat()
    version = stat and (str(file), stat.st_size, stat.st_mtime_ns)
    return key_of(source.identity, version, counts or calibration.samples(math.inf))


def _kept(key: str) -> Found | None:
    with _BUILDING, suppress(ValueError):  # Another release of `tokenizers` may have written it.
        if found := _IN_USE.get(key):
            return found
        if kept := _SHELF.get(key):
            return _use(key, kept)
    return None


def _use(key: str, kept: _Kept) -> Found:
    found = _IN_USE[key] = Found(Vocabulary(kept.recipe), kept.counts)
    release_memory()
    return found


async def _counts(server: CountingServer) -> Counts | None:
    try:
        one = await if_served(in_time(server, server.count_text(calibration.ONE_TOKEN)))
    except Unsupported:
        return None
    if one is None:
        return None
    bos = min(max(one - 1, 0), _MOST_BOS)
    texts = calibration.samples(math.inf if server.tokenizes else server.window - bos - 1)
    return Counts(bos, await _count(server, texts, bos))


async def _count(server: CountingServer, texts: Iterable[str], bos: int) -> dict[str, int]:
    return {text: await in_time(server, server.count_text(text)) - bos for text in texts}


class _Search:
    """Tries each place in turn, until one has a vocabulary that gives the server's counts."""

    def __init__(self, source: Source, server: CountingServer, counts: Counts | None) -> None:
        self._source, self._server, self._counts = source, server, counts

    async def best(
        self, file: Path | None, prompts: Callable[[], Awaitable[Mapping[str, str]]]
    ) -> Recipe | None:
        places: list[Callable[[], Awaitable[Recipe | None]]]
        places = [self._metadata, partial(self._download, prompts)]
        if file:
            places.insert(0 if self._source.tokenizer else 1, partial(self._read, file))
        close = None
        for place in places:
            with suppress(ValueError):
                recipe = await place()
                if recipe and (recipe.exact or self._counts is None):
                    return recipe
                close = close or recipe
        return close

    async def _metadata(self) -> Recipe | None:
        metadata = await self._source.metadata()
        return await in_thread(lambda: self._matched(gguf_keys(metadata or {})))

    async def _read(self, file: Path) -> Recipe | None:
        try:
            recipe = await in_thread(lambda: self._matched(files.read_tokenizer(file)))
        except (OSError, ValueError) as error:
            if self._source.tokenizer:
                raise _unusable(self._source, error) from error
            return None
        if self._source.tokenizer and not recipe:
            names = self._source.tokenizer, self._source.model
            log.warning("The tokenizer %r doesn't count as %s does, so it isn't used.", *names)
        return recipe

    async def _download(self, prompts: Callable[[], Awaitable[Mapping[str, str]]]) -> Recipe | None:
        server, counts = self._server, self._counts
        if counts is None or not isinstance(server, Detokenizes):
            return None
        chats = "".join((await prompts()).values())
        try:
            keys, texts = await Download(server).vocabulary(chats)
        except (UpstreamError, Overflow) as error:
            if error.status in _PASSING:
                raise
            return None
        checks = counts.texts | await _count(server, texts, counts.bos)
        return await in_thread(lambda: _checked(calibration.nearest(keys, counts.texts), checks))

    def _matched(self, found: Keys | Recipe) -> Recipe | None:
        counts = self._counts.texts if self._counts else {}
        if isinstance(found, Keys):
            found = calibration.nearest(found, counts) if counts else found.recipe()
        return _checked(found, counts)


def _checked(recipe: Recipe, counts: Mapping[str, int]) -> Recipe | None:
    """None if it is far from the server's counts. With no counts to check it on, it is inexact."""
    vocabulary = Vocabulary(recipe)
    if not calibration.comes_close(vocabulary, counts):
        return None
    return replace(recipe, exact=bool(counts) and calibration.agrees(vocabulary, counts))
