"""What a model's chat template does with a request, learned by rendering samples."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from leadline.backends.counting import CountingServer, learn_meter
from leadline.conversation import Message, Request, UpstreamError
from leadline.dialects.base import function_tool
from leadline.tokens.meter import Meter


class Template(Struct, frozen=True):
    meter: Meter
    late_system: bool
    """A system message after the first is rendered where it stands, and only there."""
    drops_tools: bool
    """Tool definitions are accepted, and left out of the prompt."""


async def learn_template(
    metadata: Mapping[str, Any] | None, server: CountingServer, model: str
) -> Template:
    meter = await learn_meter(metadata, server, model)
    question = Message("user", "Sample question.")
    opening = [Message("system", "Sample rules."), question, Message("assistant", "Sample reply.")]
    late = Message("system", "Late notice.")
    chat = await _render(server, Request(model=model, messages=[*opening, late, question]))
    tool = function_tool("sample_tool", "A sample.", None)
    tools = await _render(server, Request(model=model, messages=[question], tools=[tool]))
    return Template(
        meter,
        late_system=chat.find(late.text) > chat.find(opening[-1].text),
        drops_tools=bool(tools) and "sample_tool" not in tools,
    )


async def _render(server: CountingServer, request: Request) -> str:
    """Empty where the server can't render, or its template rejects the sample."""
    try:
        return await server.render(request) or ""
    except UpstreamError as error:
        if error.status in (400, 422, 500):
            return ""
        raise
