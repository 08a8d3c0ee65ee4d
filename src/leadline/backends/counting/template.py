"""What a model's chat template does with a request, learned by rendering samples."""

import asyncio
import json
from collections.abc import Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from leadline.backends.counting.kept import Shelf, key_of
from leadline.backends.counting.route import Route
from leadline.backends.counting.server import CountingServer, in_thread, in_time
from leadline.backends.counting.vocabulary import Found, Source, find_vocabulary, release_memory
from leadline.conversation import Message, Request, ToolCall, UpstreamError
from leadline.dialects.base import function_tool
from leadline.tokens import template
from leadline.tokens.bound import Bound
from leadline.tokens.counter import Counter
from leadline.tokens.meter import Meter

_FAULT = 500
"""This may also be a passing fault, so a sample that got it is tried again at each start."""
_REJECTED = (400, 422, _FAULT)
"""How servers answer when a template raises. Any other failure says nothing about the template."""
_TOOL_INSTRUCTIONS = 256
"""What a template that can't be seen is taken to say about calling tools."""

_RULES, _LATE = Message("system", "Sample rules."), Message("system", "Late notice.")
_QUESTION = Message("user", "Sample question.")
_REPLY = Message("assistant", "Sample reply.", "Sample thought.")
_TOOL = function_tool("sample_tool", "A sample.", None)
_STEP = [
    Message("assistant", "", "Sample plan.", (ToolCall("sample_tool", '{"n":1}', "a1B2c3D4e"),)),
    Message("tool", "Sample result.", call_id="a1B2c3D4e", tool_name="sample_tool"),
]

_SHELF = Shelf("templates", dict[str, str | int | None])


class Template(Struct, frozen=True):
    meter: Meter
    late_system: bool
    """A system message after the first is rendered where it stands, and only there."""
    drops_tools: bool
    """Tool definitions are accepted, and left out of the prompt."""
    found: Found | None = None
    """While this is held, other servers of the same model share its vocabulary."""


async def learn_template(source: Source, server: CountingServer) -> Template:
    rendering = asyncio.create_task(_prompts(source, server))
    try:
        found = await find_vocabulary(source, server, lambda: rendering)
        prompts = await rendering
    finally:
        if not rendering.cancel() and not rendering.cancelled():
            rendering.exception()  # Both may have failed, and one failure is enough to report.
    bos = found.counts.bos if found.counts else 1
    learn = partial(template.learn_costs, prompts, bos=bos)
    counter: Counter = found.vocabulary or Bound()
    teacher = counter
    if remote := bool(server.tokenizes and found.counts and not counter.exact):
        counter = Route(counter, bos)
        teacher = await counter.ask(learn, server)
    costs = await in_thread(partial(learn, teacher))
    release_memory()
    late, tools = prompts.get("late system", ""), prompts.get("tools", "")
    return Template(
        Meter(counter, costs, remote=remote),
        late_system=late.find(_LATE.text) > late.find(_REPLY.text),
        drops_tools=bool(tools) and "sample_tool" not in tools,
        found=found,
    )


async def count_tools(request: Request, meter: Meter, server: CountingServer) -> int:
    """What `request.tools` adds to a prompt. It depends on the tools and on whether the chat
    opens with system text, since many templates put the two in one block."""
    if not request.tools:
        return 0
    head = [Message("system", "Be brief.") for m in request.messages[:1] if m.role == "system"]
    bare = Request(model=request.model, messages=[*head, Message("user", "Hello.")])
    listed = await in_time(server, server.render(replace(bare, tools=request.tools)))
    unlisted = await in_time(server, server.render(bare))
    if listed is None or unlisted is None:
        listed, unlisted = json.dumps(request.tools, indent=4, ensure_ascii=False), ""
        instructions = _TOOL_INSTRUCTIONS
    else:
        instructions = 0

    def added(counter: Counter) -> int:
        return max(counter.count(listed) - counter.count(unlisted), 0) + instructions

    counter = meter.counter
    if isinstance(counter, Route):
        counter = await counter.ask(added, server)
    return await in_thread(partial(added, counter))


async def _prompts(source: Source, server: CountingServer) -> Mapping[str, str]:
    """Each sample that the template accepts, as the server renders it.

    They are kept under one chat that uses most of a template, which is rendered each time. So a
    change of template or of the server's flags is seen.
    """
    chat = partial(Request, model=source.model)
    samples = template.samples(source.model) | {
        "late system": chat(messages=[_RULES, _QUESTION, _REPLY, _LATE, _QUESTION]),
        "tools": chat(messages=[_QUESTION], tools=[_TOOL]),
    }
    rich = chat(messages=[_RULES, _QUESTION, *_STEP, _REPLY, _QUESTION, *_STEP], tools=[_TOOL])
    witness = await _render(server, rich)
    if isinstance(witness, int):
        witness = await _render(server, samples["reply thinking"])
    if witness is None:
        return {}
    key = key_of(source.identity, witness, samples)
    kept = await in_thread(partial(_SHELF.get, key)) or {}
    answers = {
        name: await _render(server, request) if kept.get(name) in (None, _FAULT) else kept[name]
        for name, request in samples.items()
    }
    if answers != kept:
        await in_thread(partial(_SHELF.put, key, answers))
    return {name: prompt for name, prompt in answers.items() if isinstance(prompt, str)}


async def _render(server: CountingServer, request: Request) -> str | int | None:
    """The prompt, or the status if the template rejects the chat. None if it can't render."""
    try:
        return await in_time(server, server.render(request))
    except UpstreamError as error:
        if error.status in _REJECTED:
            return error.status
        raise
