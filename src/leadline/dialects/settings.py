"""The fields that every `/v1` dialect takes beside its prompt, with local servers' additions."""

from msgspec import Struct

from leadline.conversation import Json, Request
from leadline.dialects.body import read, unmodelled

_SAMPLING = {
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed"),
    *("presence_penalty", "frequency_penalty", "repeat_penalty", "repeat_last_n"),
}


class _Sizes(Struct):
    num_ctx: float | None = None
    num_predict: float | None = None


class _TemplateArguments(Struct):
    enable_thinking: bool | None = None


class Settings(Struct, kw_only=True):
    """A dialect's body extends this. Only the fields that it doesn't name are passed on."""

    model: str = ""  # A llama-server with one model needs no name.
    stream: bool | None = None
    max_tokens: float | None = None
    max_completion_tokens: float | None = None
    max_output_tokens: float | None = None
    n_predict: float | None = None
    stop: str | list[str] | None = None
    stop_sequences: list[str] | None = None
    think: bool | str | None = None
    num_ctx: float | None = None
    options: Json | None = None


def read_settings(body: Json, typed: Settings, route: str, think: bool | str | None) -> Request:
    """A request with no prompt yet. `think` is what the dialect's own field for it says."""
    num_ctx, num_predict, options = read_options(typed.options)
    extra = unmodelled(body, type(typed))
    options |= {name: extra.pop(name) for name in list(extra) if name in _SAMPLING}
    if stop := typed.stop or typed.stop_sequences:
        options["stop"] = [stop] if isinstance(stop, str) else stop
    caps = (typed.max_completion_tokens, typed.max_output_tokens, typed.max_tokens, typed.n_predict)
    return Request(
        model=typed.model,
        think=_think(body, typed, False if think == "none" else think),
        max_tokens=_size(*caps, num_predict),
        num_ctx=_size(typed.num_ctx, num_ctx),
        options={name: value for name, value in options.items() if value is not None},
        stream=bool(typed.stream),
        route=route,
        wire=body,
        extra=extra,
    )


def read_options(options: Json | None) -> tuple[int | None, int | None, Json]:
    """Ollama's `options` as `num_ctx`, the reply's cap, and the rest."""
    sizes = read(options or {}, _Sizes, "$.options")
    return _size(sizes.num_ctx), _size(sizes.num_predict), unmodelled(options or {}, _Sizes)


def _size(*spellings: float | None) -> int | None:
    """The first that is given. Below 1, a size means the default."""
    return next((int(size) for size in spellings if size and size >= 1), None)


def _think(body: Json, typed: Settings, native: bool | str | None) -> bool | str | None:
    name = "chat_template_kwargs"
    switch = read(body.get(name) or {}, _TemplateArguments, f"$.{name}").enable_thinking
    return next((said for said in (typed.think, switch, native) if said is not None), None)
