"""llama.cpp's llama-server."""

import asyncio
import hashlib
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from leadline.backends import openai_protocol
from leadline.backends.base import Listing, Model
from leadline.backends.http import Http
from leadline.backends.openai_server import OpenAIServer
from leadline.conversation import Json, Request, Unsupported, UpstreamError
from leadline.tokens.gguf import read_metadata

_THINKS = re.compile(r"enable_thinking|reasoning_effort|<think>|\[THINK\]")
_BEFORE, _AFTER = "LEADLINEPREFIX", "LEADLINESUFFIX"


class _Parameters(Struct):
    n_predict: int = -1


class _Defaults(Struct):
    n_ctx: int
    params: _Parameters | None = None


class _Props(Struct):
    default_generation_settings: _Defaults
    model_alias: str = ""
    model_path: str = ""
    chat_template: str = ""
    chat_template_caps: dict[str, bool] = {}
    modalities: dict[str, bool] = {}
    bos_token: str = ""


class _Prompt(Struct):
    prompt: str


class _Tokens(Struct):
    tokens: list[int]


class LlamaServer(OpenAIServer):
    kind = "llama-server"
    may_shift = True  # No route shows whether it was started with --context-shift.
    refuses_overflow = frozenset({"/completion", "/completions", "/v1/audio/transcriptions"})

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._infill_frames: LRUCache[Hashable, str] = LRUCache(16)

    async def listings(self, authorization: str | None = None) -> list[Listing]:
        props = await self._props(Request(model="", authorization=authorization))
        abilities = {
            "completion": True,
            "tools": props.chat_template_caps.get("supports_tools"),
            "thinking": _THINKS.search(props.chat_template),
            "vision": props.modalities.get("vision"),
        }
        return [
            Listing(
                name=entry["id"],
                window=props.default_generation_settings.n_ctx,
                trained_window=(entry.get("meta") or {}).get("n_ctx_train"),
                loaded=True,
                capabilities=tuple(name for name, able in abilities.items() if able),
                size=(entry.get("meta") or {}).get("size", 0),
                openai=entry,
            )
            for entry in await self._listed(authorization)
        ]

    def counting(self, request: Request, window: int) -> "_Counting":
        return _Counting(self.http, request, window)

    async def _inspect(self, request: Request) -> Model:
        props = await self._props(request)
        defaults = props.default_generation_settings
        [entry, *_] = await self._listed(request.authorization)
        meta = entry.get("meta") or {}
        facts = f"{meta.get('n_params')} {meta.get('size')} {props.chat_template}"
        digest = hashlib.sha256(facts.encode() + _sample(Path(props.model_path))).hexdigest()
        template = await self._template(request, digest, defaults.n_ctx)
        cap = (defaults.params or _Parameters()).n_predict
        return Model(
            name=entry["id"],
            digest=digest,
            window=defaults.n_ctx,
            trained_window=meta.get("n_ctx_train"),
            thinks=bool(_THINKS.search(props.chat_template)),
            meter=template.meter,
            max_tokens=cap if cap > 0 else None,
            late_system=template.late_system,
            drops_tools=template.drops_tools,
        )

    async def _metadata(self, request: Request) -> Mapping[str, Any] | None:
        path = Path((await self._props(request)).model_path)
        try:
            return await asyncio.to_thread(read_metadata, path)
        except (OSError, ValueError):  # The file is on another machine, or another user's.
            return None

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = openai_protocol.encode(request)
        if request.kind == "infill":
            digest = (await self.model(request)).digest
            frame = await self._once(self._infill_frames, digest, lambda: self._frame(request))
            sides = {_BEFORE: body["prompt"], _AFTER: body.pop("suffix")}
            body["prompt"] = re.sub(f"{_BEFORE}|{_AFTER}", lambda match: sides[match[0]], frame)
        if request.kind != "chat" and request.schema is not None and request.route != route:
            body["json_schema"] = request.schema
        if isinstance(choice := body.get("tool_choice"), dict) and request.route != route:
            body["tool_choice"] = "required" if choice else "auto"  # It reads only a word here.
        return route, body

    async def _frame(self, request: Request) -> str:
        """The model's fill-in-the-middle prompt around two placeholders.

        `/v1/completions` ignores `suffix`, and `/infill` cuts both sides in silence.
        """
        body = {"model": request.model, "input_prefix": _BEFORE, "input_suffix": _AFTER}
        try:
            echo = await self.http.call(
                "/infill", _Prompt, body | {"n_predict": 1}, request.authorization
            )
        except UpstreamError as error:
            if error.status == 501:
                raise Unsupported(f"`suffix` can't be used: {error}") from error
            raise
        return echo.prompt.removeprefix((await self._props(request)).bos_token)

    async def _props(self, request: Request) -> _Props:
        path = "/props?" + urlencode({"model": request.model})
        return await self.http.call(path, _Props, None, request.authorization)


class _Counting:
    tokenizes = True

    def __init__(self, http: Http, like: Request, window: int) -> None:
        self._http, self.window = http, window
        self._model, self._authorization = like.model, like.authorization

    async def render(self, request: Request) -> str | None:
        _, body = openai_protocol.encode(replace(request, model=self._model, stream=False))
        return (await self._http.call("/apply-template", _Prompt, body, self._authorization)).prompt

    async def count_text(self, text: str) -> int:
        body = {"model": self._model, "content": text, "add_special": True}
        return len((await self._http.call("/tokenize", _Tokens, body, self._authorization)).tokens)


def _sample(path: Path) -> bytes:
    """The end of the weights, which tells two tunings of one model apart. Else the file's name."""
    try:
        with path.open("rb") as file:
            file.seek(-(2**16), 2)
            return file.read()
    except OSError:
        return path.name.encode()
