"""Between a suite's turns and a request's messages."""

import json
from collections.abc import Iterable, Sequence
from itertools import takewhile

from leadline.conversation import Message, ToolCall
from leadline.judge import ExpectedCall
from leadline.probe.cases import Turn

GO_ON = Turn("user", "Go on.")


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    """Each call is followed by its result, in order. System text, thinking, empty messages, and
    calls and results that lack their partner are left out."""
    turns = []
    for index, message in enumerate(messages):
        if message.role not in ("user", "assistant"):
            continue
        following = (messages[later] for later in range(index + 1, len(messages)))
        results = (
            list(takewhile(lambda m: m.role in ("tool", "system"), following))
            if message.calls
            else []
        )
        waiting = [result for result in results if result.role == "tool"]
        calls, answers = [], []
        for call in message.calls:
            if own := next((r for r in waiting if r.call_id in ("", call.id) or not call.id), None):
                waiting.remove(own)
                calls.append(ExpectedCall(call.name, call.argument_object()))
                answers.append(Turn("tool", own.text))
        if calls or message.text.strip():
            turns += [Turn(message.role, message.text, calls), *answers]
    return turns


def messages_of(turns: Iterable[Turn], mark: str) -> list[Message]:
    """Call ids begin with the letter `mark`, and have the nine characters that Mistral needs."""
    messages: list[Message] = []
    waiting: list[ToolCall] = []
    for number, turn in enumerate(turns):
        if turn.role == "tool":
            call = waiting.pop(0)
            messages.append(Message("tool", turn.content, call_id=call.id, tool_name=call.name))
            continue
        waiting = [
            ToolCall(
                call.name,
                json.dumps(call.arguments or {}, ensure_ascii=False),
                f"{mark}{number:05}{index:03}",
            )
            for index, call in enumerate(turn.calls)
        ]
        messages.append(Message(turn.role, turn.content, calls=tuple(waiting)))
    return messages


def steps_of(turns: Iterable[Turn]) -> list[list[Turn]]:
    """Each turn of the user or the assistant, with the results of its calls."""
    steps: list[list[Turn]] = []
    for turn in turns:
        if turn.role == "tool" and steps:
            steps[-1].append(turn)
        else:
            steps.append([turn])
    return steps


def check_pairs(turns: Sequence[Turn]) -> None:
    """Raises ValueError unless each call has one result, straight after it."""
    for first, *results in steps_of(turns):
        if first.calls and first.role != "assistant":
            raise ValueError("only the assistant makes calls")
        if first.role == "tool" or len(results) > len(first.calls):
            raise ValueError("a `tool` turn answers no call")
        if len(results) < len(first.calls):
            raise ValueError(f"the call to {first.calls[-1].name} has no `tool` turn after it")


def split_at_prompt(turns: Sequence[Turn]) -> tuple[list[Turn], str, list[Turn]]:
    """The turns before the user's last, its text, and the turns after it."""
    last = max(index for index, turn in enumerate(turns) if turn.role == "user")
    return list(turns[:last]), turns[last].content, list(turns[last + 1 :])
