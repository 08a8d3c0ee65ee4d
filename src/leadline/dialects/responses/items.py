"""The Responses API's input items, as messages."""

from collections.abc import Sequence
from typing import Any, Literal, TypeGuard, final, get_args

from msgspec import Struct, json
from msgspec.structs import replace

from leadline.conversation import Attachment, Json, Message, Role, ToolCall
from leadline.dialects import parts
from leadline.dialects.body import untranslatable
from leadline.dialects.notices import without_notices
from leadline.dialects.pins import is_pinned
from leadline.dialects.responses.tools import SEARCH, Tool, Toolbox, custom_arguments, flat_name

NO_STATE = "Leadline stores no responses: send the whole conversation in `input`."

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user"}


class _Part(Struct):
    type: Literal[
        "input_text",
        "output_text",
        "text",
        "summary_text",
        "reasoning_text",
        "refusal",
        "input_image",
    ]
    text: str = ""
    refusal: str = ""
    image_url: str | None = None


class _Item(Struct, kw_only=True):
    leadline: Json | None = None


@final
class _Message(_Item, tag="message"):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]


@final
class _Reasoning(_Item, tag="reasoning"):
    content: list[_Part] | None = None
    summary: list[_Part] | None = None


class _FunctionCall(_Item, tag="function_call"):
    call_id: str
    name: str
    arguments: str = ""
    namespace: str | None = None


@final
class _CustomCall(_Item, tag="custom_tool_call"):
    call_id: str
    name: str
    input: str = ""
    namespace: str | None = None


@final
class _SearchCall(_Item, tag="tool_search_call"):
    call_id: str
    arguments: Any


class _Output(_Item, tag="function_call_output"):
    call_id: str
    output: str | list[_Part]


class _CustomOutput(_Output, tag="custom_tool_call_output"):
    pass


class _SearchOutput(_Item, tag="tool_search_output"):
    call_id: str
    tools: list[Tool]


class _MoreTools(Struct, tag="additional_tools"):
    tools: list[Tool]


class _Reference(Struct, tag="item_reference"):
    pass


_Step = _Message | _Reasoning | _FunctionCall | _CustomCall | _SearchCall
_STEPS = get_args(_Step)
Item = _Step | _Output | _CustomOutput | _SearchOutput | _MoreTools | _Reference


def read_items(items: Sequence[Item], toolbox: Toolbox) -> tuple[list[Message], list[int]]:
    """The messages, and each one's first item. A run of the model's own items is one message."""
    messages, origins = [], []
    steps: list[_Step] = []
    for index, item in enumerate(items):
        if _is_step(item):
            if not steps:
                origins.append(index)
            steps.append(item)
            continue
        if type(item) is _Message:
            text, attachments = _join(item.content)
            message = Message(_ROLES[item.role], text, "", (), attachments)
        elif isinstance(item, _Output):
            text, attachments = _join(item.output)
            message = Message("tool", text, "", (), attachments, item.call_id)
        elif isinstance(item, _SearchOutput):
            names = ", ".join(toolbox.add(item.tools, found=True)) or "none"
            message = Message("tool", f"Tools found: {names}.", call_id=item.call_id)
        elif isinstance(item, _MoreTools):
            toolbox.add(item.tools, found=False)
            continue
        else:
            raise untranslatable(f"The `item_reference` at `$.input[{index}]`", NO_STATE)
        if steps:
            messages.append(_reply(steps))
            steps = []
        messages.append(replace(message, pinned=True) if is_pinned(item.leadline) else message)
        origins.append(index)
    if steps:
        messages.append(_reply(steps))
    return messages, origins


def _is_step(item: Item) -> TypeGuard[_Step]:
    """Goes by exact types, as a failed `isinstance` on a Struct is several times slower."""
    return item.role == "assistant" if type(item) is _Message else type(item) in _STEPS


def _reply(steps: Sequence[_Step]) -> Message:
    texts, thoughts, calls = [], [], []
    for step in steps:
        if type(step) is _Message:
            text, attachments = _join(step.content)
            if attachments:
                raise untranslatable("An `input_image` in an assistant message")
            texts.append(text)
        elif type(step) is _Reasoning:
            thoughts.append(_join(step.content or step.summary or "")[0])
        elif type(step) is _SearchCall:
            calls.append(ToolCall(SEARCH, json.encode(step.arguments).decode(), step.call_id))
        else:
            text = custom_arguments(step.input) if type(step) is _CustomCall else step.arguments
            calls.append(ToolCall(flat_name(step.namespace, step.name), text or "{}", step.call_id))
    pinned = any(is_pinned(step.leadline) for step in steps)
    reply = Message("assistant", "\n".join(texts), "\n".join(thoughts), tuple(calls), pinned=pinned)
    return without_notices(reply)


def _join(content: str | Sequence[_Part]) -> parts.Content:
    if isinstance(content, str):
        return content, ()
    if len(content) == 1 and content[0].text:
        return content[0].text, ()
    return parts.join(map(_read_part, content))


def _read_part(part: _Part) -> str | Attachment:
    if part.type != "input_image":
        return part.text or part.refusal
    if not part.image_url:
        raise untranslatable("An image's `file_id`", "Send the image as a data URL in `image_url`.")
    return Attachment(part.image_url)
