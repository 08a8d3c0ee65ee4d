"""LM Studio. Its REST API can't count, or choose what happens to a prompt too long."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.base import SHORTEST_REPLY, unknown_model
from leadline.backends.compatible import Compatible, digest_of
from leadline.backends.decoding import convert
from leadline.backends.facts import Listing
from leadline.backends.http import Http
from leadline.backends.openai import protocol
from leadline.conversation import Json, Overflow, PoolFull, Reply, Request, UpstreamError
from leadline.dialects.base import given

MODELS, OLD_MODELS = "/api/v1/models", "/api/v0/models"


class _Config(Struct):
    context_length: int


class _Instance(Struct):
    id: str
    config: _Config


class _Reasoning(Struct):
    allowed_options: list[str] = []


class _Capabilities(Struct):
    vision: bool = False
    trained_for_tool_use: bool = False
    reasoning: _Reasoning | None = None


class _Entry(Struct):
    key: str
    type: str = "llm"
    size_bytes: int = 0
    max_context_length: int | None = None
    loaded_instances: list[_Instance] = []
    capabilities: _Capabilities | None = None
    variants: list[str] | None = None
    selected_variant: str | None = None

    @property
    def aliases(self) -> tuple[str, ...]:
        return (*(instance.id for instance in self.loaded_instances), *(self.variants or ()))

    @property
    def abilities(self) -> tuple[str, ...]:
        can = self.capabilities or _Capabilities()
        abilities = {
            "embedding" if self.type == "embedding" else "completion": True,
            "tools": can.trained_for_tool_use,
            "thinking": can.reasoning and set(can.reasoning.allowed_options) - {"off"},
            "vision": can.vision,
        }
        return tuple(name for name, able in abilities.items() if able)

    def listing(self, name: str) -> Listing:
        """`name` may choose one of the model's instances or variants."""
        return Listing(
            name=self.key,
            aliases=self.aliases,
            digest=digest_of(f"{self.key} {self.size_bytes} {name.partition('@')[2]}"),
            window=_window(self.instances(name)),
            trained_window=self.max_context_length,
            loaded=bool(self.loaded_instances),
            capabilities=self.abilities,
            size=self.size_bytes,
        )

    def instances(self, name: str) -> list[_Instance]:
        """Those that might answer a request for `name`."""
        own = [each for each in self.loaded_instances if each.id.lower() == name.lower()]
        any_will_do = name.lower() in (self.key.lower(), (self.selected_variant or "").lower())
        return own or (self.loaded_instances if any_will_do else [])


class LmStudio(Compatible):
    kind = "LM Studio"
    chooses_tools_by_name = needs_window = False
    loads_models = frozenset({"/api/v1/models/load"})
    changes_models = frozenset({"/api/v1/models/unload"})

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._begun = self._running = 0

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        return [entry.listing(entry.key) for entry in await self._entries(authorization)]

    async def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        """Its MLX engine words an overflow as a full pool, which a request alone can't meet."""
        others = self._running
        self._running += 1
        self._begun = place = self._begun + 1
        try:
            async with aclosing(super().generate(request)) as pieces:
                async for piece in pieces:
                    yield piece
        except PoolFull as error:
            if others or self._begun > place:
                raise
            raise Overflow(str(error)) from error
        finally:
            self._running -= 1

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        async def instances() -> list[_Instance]:
            entry = await self._entry(name, authorization)
            return entry.loaded_instances if name == entry.key else entry.instances(name)

        for instance in await instances():
            await self.http.fields(f"{MODELS}/unload", {"instance_id": instance.id}, authorization)
        self.forget()
        return True

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if request.think is False:  # It ignores `chat_template_kwargs`.
            body["reasoning_effort"] = "none"
        elif request.think and not body.get("reasoning_effort"):
            named = request.think in ("low", "medium", "high")
            body["reasoning_effort"] = request.think if named else "medium"
        if body.get("response_format") == {"type": "json_object"}:  # It takes only a schema.
            schema = {"name": "reply", "schema": {"type": "object"}}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return route, body

    async def _find(self, request: Request) -> Listing:
        entry = await self._entry(request.model, request.authorization)
        listing = entry.listing(request.model)
        if not listing.window:
            await self._load(request, entry)
            entry = await self._entry(request.model, request.authorization)
            window = _window(entry.instances(request.model) or entry.loaded_instances)
            listing = replace(entry.listing(request.model), window=window)
        if not listing.window:
            raise UpstreamError(
                f"LM Studio didn't load '{request.model}'. "
                "Load it there, or turn on Just-in-Time model loading.",
                400,
            )
        return listing

    async def _load(self, request: Request, entry: _Entry) -> None:
        """As a request would, and not by its load route: the user's settings for models that are
        loaded on demand, such as when they go again, then hold."""
        body = given(model=request.model, ttl=request.extra.get("ttl"))
        if entry.type == "embedding":
            route, body["input"] = "/v1/embeddings", "Hello."
        else:
            route = protocol.CHAT
            body |= {
                "messages": [{"role": "user", "content": "Hello."}],
                "max_tokens": SHORTEST_REPLY,
            }
        await self.http.fields(route, body, request.authorization)

    async def _entry(self, name: str, authorization: str | None) -> _Entry:
        """LM Studio itself may answer an unknown name with whatever model is loaded."""
        entries = await self._entries(authorization)
        for entry in entries:
            if name.lower() in map(str.lower, (entry.key, *entry.aliases)):
                return entry
        raise unknown_model(name, [entry.key for entry in entries])

    async def _entries(self, authorization: str | None) -> list[_Entry]:
        listed = await self.http.fields(MODELS, None, authorization)
        return convert(listed.get("models"), list[_Entry])


class _OldEntry(Struct):
    id: str
    type: str = "llm"
    max_context_length: int | None = None
    loaded_context_length: int | None = None


class OldLmStudio(LmStudio):
    """Before 0.4, it lists models in another form, and has no route to unload one."""

    async def unload(self, name: str, authorization: str | None = None) -> bool:
        return False

    async def _entries(self, authorization: str | None) -> list[_Entry]:
        listed = await self.http.fields(OLD_MODELS, None, authorization)
        return [
            _Entry(
                key=old.id,
                type=old.type.removesuffix("s"),  # `embeddings`
                max_context_length=old.max_context_length,
                loaded_instances=[_Instance(old.id, _Config(old.loaded_context_length))]
                if old.loaded_context_length
                else [],
            )
            for old in convert(listed.get("data"), list[_OldEntry])
        ]


def _window(instances: list[_Instance]) -> int | None:
    return min((instance.config.context_length for instance in instances), default=None)
