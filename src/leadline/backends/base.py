"""What every upstream server offers."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Hashable,
    Mapping,
    MutableMapping,
    Sequence,
)
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache
from msgspec import json
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from leadline.backends.counting import (
    CountingServer,
    Source,
    Template,
    count_tools,
    counted,
    learn_template,
)
from leadline.backends.facts import Listing, Manual, Model, Resident, Served
from leadline.backends.http import Http
from leadline.backends.small import SMALL_SECONDS, is_small
from leadline.backends.vectors import Head
from leadline.conversation import Overflow, Reply, Request, UnknownModel, UpstreamError
from leadline.conversation.embedding import EmbedRequest, Vectors
from leadline.tokens.bound import Bound
from leadline.tokens.meter import Meter

T = TypeVar("T")

FRESH_SECONDS = 1.0
"""How long a model's facts are trusted before the server is asked again."""

SHORTEST_REPLY = 2
"""The least cap for Leadline's own calls. On a hybrid model, some llama-server builds abort when
a prompt that was capped at one token is sent again."""


_NO_METER = Meter(Bound())


def unknown_model(name: str, known: Sequence[str]) -> UnknownModel:
    return UnknownModel(f"model '{name}' not found. The models are: {', '.join(known) or 'none'}")


def only_unloads(request: Request) -> bool:
    """An Ollama client's way to ask for a model to be unloaded."""
    return not request.messages and request.extra.get("keep_alive") in (0, "0", "0s", "0m", "0h")


class Backend(ABC):
    kind: ClassVar[str]
    """The server's name for people, such as `Ollama`."""
    api: ClassVar[Literal["ollama", "openai"]] = "openai"
    """The API that it is called in. Other routes of that API can be relayed to it."""
    manual: ClassVar[Manual] = Manual()
    any_name: ClassVar[bool] = False
    """Its first model answers to a name that it doesn't list, unless it is a router."""
    caveat: ClassVar[str] = ""
    """What its users should be told once."""
    may_shift: ClassVar[bool] = False
    """It may drop text to go on with a reply that fills the window, so replies need a cap."""
    may_cut: ClassVar[bool] = False
    """It may cut a prompt that is too long, where others refuse it."""
    sets_window: ClassVar[bool] = False
    """A request's `num_ctx` chooses the window."""
    needs_window: ClassVar[bool] = False
    """It may tell no window. Then a request's `num_ctx` is taken to be the one that it has."""
    refuses_overflow: ClassVar[frozenset[str]] = frozenset()
    """Routes that Leadline doesn't guard, on which the server refuses what doesn't fit."""
    loads_models: ClassVar[frozenset[str]] = frozenset()
    """Relayed routes that load a model, and so take a turn."""
    changes_models: ClassVar[frozenset[str]] = frozenset()
    """Other relayed routes after which its models' facts must be asked for again."""

    def __init__(self, http: Http) -> None:
        self.http, self.url = http, http.url
        self.version = ""
        """Set by a server that has no tokenize route, so that an upgrade is learned afresh."""
        self._models: TTLCache[Hashable, Model] = TTLCache(256, FRESH_SECONDS)
        self._for_small: TTLCache[Hashable, Model] = TTLCache(256, SMALL_SECONDS)
        self._templates: LRUCache[Hashable, Template] = LRUCache(4)
        self._tools: LRUCache[Hashable, int] = LRUCache(1024)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    @abstractmethod
    async def listings(self, authorization: str | None = None) -> list[Listing]: ...

    def adapt(self, request: Request) -> Request:
        """The request as this server takes it. Raises `Unsupported` if it can't."""
        return request

    def beside(self, request: Request, call: Request) -> Request:
        """`call`, made to run on the same loaded model as `request`, with no reload."""
        return replace(
            call,
            model=request.model,
            tokenizer=request.tokenizer,
            num_ctx=request.num_ctx,
            authorization=request.authorization,
        )

    def counts_exactly(self, request: Request) -> bool:
        """False if the request has fields of this server's own whose cost is only estimated."""
        return True

    def overflow_advice(self, request: Request) -> str:
        """What to do about a prompt that is too long because of this server's own fields."""
        return ""

    def window(self, listing: Listing, num_ctx: int | None) -> int | None:
        """The window that a model gets under the user's `num_ctx`, if known without loading it."""
        if num_ctx and self.sets_window:
            return min(num_ctx, listing.trained_window or num_ctx)
        return listing.window or (num_ctx if self.needs_window else None)

    @property
    def takes_num_ctx(self) -> bool:
        return self.sets_window or self.needs_window

    async def model(self, request: Request) -> Model:
        """The facts for `request.model` under `request.num_ctx`. Loads the model if need be."""
        if only_unloads(request):  # Its facts would be of no use, and could take a load to learn.
            return Model(
                name=request.model,
                digest="",
                window=1,
                trained_window=None,
                thinks=False,
                meter=_NO_METER,
            )
        key = (
            request.model,
            request.num_ctx if self.takes_num_ctx else None,
            request.authorization,
            request.tokenizer,
        )

        async def inspect() -> Model:
            async with self._using(request.model, request.authorization):
                model = await self._inspect(request)
            if self._checks_for_itself:
                self._for_small[key] = model
            return model

        if (known := self._for_small.get(key)) and is_small(request, known.window):
            return known
        return await self._once(self._models, key, inspect)

    async def counted(self, request: Request, model: Model) -> Model:
        """The model, with a meter that is ready for `request`. No meter waits for the server.

        Where only the server can count, it counts the messages now, under the request's own key.
        """
        if not model.meter.remote:
            return model
        async with self._using(request.model, request.authorization):
            meter = await counted(model.meter, request, self.counting(request, model.window))
        return replace(model, meter=meter)

    async def get_ready(self, request: Request, listing: Listing) -> None:
        """Do now what the first request for a loaded model would wait for. It loads nothing."""
        await self.model(request)

    def forget(self) -> None:
        """Ask the server afresh for the next model's facts."""
        self._models.clear()
        self._for_small.clear()

    async def tool_tokens(self, request: Request) -> int:
        """What `request.tools` adds to the prompt, or what the template adds to an infill."""
        if request.kind == "infill":
            model = await self.model(request)
            return await self._once(
                self._tools, (model.digest, "infill"), lambda: self._infill_tokens(request, model)
            )
        if not request.tools:
            return 0
        model = await self.model(request)
        opening = [message.role == "system" for message in request.messages[:1]]
        key = (model.digest, *opening, xxh3_128_digest(json.encode(request.tools)))

        async def count() -> int:
            async with self._using(request.model, request.authorization):
                return await count_tools(request, model.meter, self.counting(request, model.window))

        return await self._once(self._tools, key, count)

    @abstractmethod
    def counting(self, request: Request, window: int) -> CountingServer:
        """The server's template and tokenizer, asked in ways that don't disturb `request`."""

    @abstractmethod
    def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        """Send the request as it is. Unstreamed, there is one piece. Closing cancels the call."""

    async def complete(self, request: Request) -> Reply:
        return Reply.join([piece async for piece in self.generate(request)])

    async def embed(
        self, model: str, texts: Sequence[str], authorization: str | None = None
    ) -> list[list[float]]:
        """A vector for each text. Raises `Overflow` if the model can't read one of them whole."""
        request = EmbedRequest(model=model, inputs=texts, authorization=authorization)
        return (await self.vectors(request)).vectors

    async def vectors(self, request: EmbedRequest) -> Vectors:
        """As `embed`, with all that a client may ask for and be told."""
        async with self._using(request.model, request.authorization):
            answer = await self._embed(request)
        if len(answer.vectors) != len(request.inputs):
            sizes = f"{len(answer.vectors)} vectors for {len(request.inputs)} inputs"
            raise UpstreamError(f"{self.kind} gave {sizes}.")
        return answer

    async def head(self, request: EmbedRequest) -> Head:
        """Embed as much as fits of the request's one input, which the server has refused whole.

        This way asks the server, and stops within a fiftieth of the longest start that it takes.
        """
        [item] = request.inputs
        fits, too_long, answer = 0, len(item), None
        while too_long - fits > max(fits // 50, 1):
            size = (fits + too_long) // 2
            try:
                answer, fits = await self.vectors(replace(request, inputs=[item[:size]])), size
            except Overflow:
                too_long = size
        if answer is None:
            raise UpstreamError(f"{self.kind} finds even one character too long to embed.", 400)
        return Head(answer)

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        """Unload a model and wait until it has gone. False if this server can't."""
        return False

    async def warm_up(self, request: Request, model: Model) -> Request | None:
        """A raw call, still without its prompt, that would fill the cache that `request` used.

        None if the model is no longer loaded as it was, or if this server can't be warmed.
        """
        return None

    async def describe(self, listing: Listing, authorization: str | None) -> Served:
        """What the server says of a model without loading it."""
        return Served()

    async def residents(self, authorization: str | None) -> dict[str, Resident]:
        """The loaded models by name, where the server shows each one's memory and stay."""
        return {}

    async def restore(
        self,
        listings: Sequence[Listing],
        residents: Mapping[str, Resident],
        authorization: str | None,
        say: Callable[[str], None],
    ) -> None:
        """Load again each model that was loaded when `listings` and `residents` were read."""
        loaded = {each.name for each in await self.listings(authorization) if each.loaded}
        for old in listings:
            if old.loaded and old.name not in loaded:
                say(f"Loading {old.name} again.")
                await self.model(Request(model=old.name, authorization=authorization))

    @abstractmethod
    async def _inspect(self, request: Request) -> Model: ...

    @abstractmethod
    async def _embed(self, request: EmbedRequest) -> Vectors: ...

    @property
    def _checks_for_itself(self) -> bool:
        """It loads a request's model unasked, and refuses a prompt that doesn't fit."""
        return False

    def _warming_call(self, request: Request) -> Request:
        return self.beside(request, Request(model="", kind="raw", max_tokens=SHORTEST_REPLY))

    def _using(self, name: str, authorization: str | None) -> AbstractAsyncContextManager[None]:
        """Around work that needs the model to stay loaded. One is never entered inside another."""
        return nullcontext()

    async def _infill_tokens(self, request: Request, model: Model) -> int:
        """Beyond the three markers that the meter allows for."""
        return 0

    async def _metadata(self, request: Request) -> Mapping[str, Any] | None:
        """The model's GGUF keys, vocabulary included, where they are in reach."""
        return None

    def _source(self, request: Request, digest: str, *names: str) -> Source:
        """`names` are the server's names and paths for the model, to find its files by."""
        identity, metadata = (
            f"{self.kind} {self.version} {digest}",
            partial(self._metadata, request),
        )
        return Source(request.model, identity, request.tokenizer, names, metadata)

    def _known_template(self, request: Request, digest: str) -> Template | None:
        return self._templates.get((digest, request.tokenizer, ""))

    async def _template(
        self, request: Request, digest: str, window: int, *names: str, sample: str = ""
    ) -> Template:
        """`sample` shows a change of template, on a server whose digest doesn't."""

        async def learn() -> Template:
            self._tools.clear()
            source = self._source(request, digest, *names)
            return await learn_template(source, self.counting(request, window))

        return await self._once(self._templates, (digest, request.tokenizer, sample), learn)

    async def _wait_until_gone(self, is_loaded: Callable[[], Awaitable[object]]) -> bool:
        self._models.clear()
        for _ in range(600):
            if not await is_loaded():
                return True
            await asyncio.sleep(0.05)
        return False

    async def _once(
        self, cache: MutableMapping[Hashable, T], key: Hashable, fetch: Callable[[], Awaitable[T]]
    ) -> T:
        """A cached value. Callers that miss together wait for one fetch."""
        if (value := cache.get(key)) is not None:
            return value
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (value := cache.get(key)) is None:
                value = cache[key] = await fetch()
            return value
