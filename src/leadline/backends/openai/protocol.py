"""Requests in the OpenAI protocol, as local servers speak it."""

from leadline.backends.openai.history import with_ids
from leadline.conversation import (
    Json,
    Message,
    Request,
)
from leadline.dialects.base import given
from leadline.dialects.openai import wire

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
CAPS = ("max_tokens", "max_completion_tokens", "n_predict")


def encode(request: Request) -> tuple[str, Json]:
    route = CHAT if request.kind == "chat" else COMPLETIONS
    same = route == request.route
    body = request.wire | request.options if same else _translate(request)
    if route == CHAT:
        messages = request.messages if same else list(with_ids(request.messages))
        body["messages"] = [
            m.wire if same and m.wire and not m.edited else _message(m, same) for m in messages
        ]
    else:
        body |= zip(("prompt", "suffix"), (m.text for m in request.messages), strict=False)
    if request.max_tokens:
        names = [name for name in CAPS if name in body] or ["max_tokens"]
        body |= dict.fromkeys(names, request.max_tokens)
    if request.think is False or (request.think and not same):
        effort = request.think if isinstance(request.think, str) else None
        switch = given(enable_thinking=bool(request.think), reasoning_effort=effort)
        body["chat_template_kwargs"] = (body.get("chat_template_kwargs") or {}) | switch
    return route, body


def _translate(request: Request) -> Json:
    # A bare `json_object` binds nothing in llama-server.
    schema = {"name": "reply", "schema": request.schema or {"type": "object"}}
    as_json = {"type": "json_schema", "json_schema": schema}
    modelled = given(
        model=request.model,
        stream=request.stream,
        stream_options={"include_usage": True} if request.stream else None,
        tools=request.tools or None,
        tool_choice=request.tool_choice if request.tools else None,
        response_format=None if request.schema is None else as_json,
    )
    return request.extra | request.options | modelled


def _message(message: Message, same: bool) -> Json:
    kept = (message.wire or {}) if same else {}
    modelled = {
        "reasoning" if kept.get("reasoning") else "reasoning_content": message.thinking,
        "tool_calls": wire.write_calls(message.calls),
        "tool_call_id": message.call_id,
        "name": message.tool_name or kept.get("name"),
    }
    changed = {name: value for name, value in modelled.items() if value or kept.get(name)}
    return {"role": message.role} | kept | {"content": wire.write_content(message)} | changed
