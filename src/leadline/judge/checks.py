"""The two ways in: against an expectation, and against what the request itself declares."""

from collections.abc import Iterator

from leadline.conversation import Json, Reply, Request
from leadline.judge import strict_json
from leadline.judge.calls import judge_calls, judge_definition, no_call
from leadline.judge.cards import judge_card
from leadline.judge.expect import Expect
from leadline.judge.schemas import check_schema
from leadline.judge.text import judge_text
from leadline.judge.verdict import Verdict, first_failure, quote


def judge(reply: Reply, expect: Expect) -> Verdict:
    """Whether a whole reply meets an expectation. An empty reply never does."""
    return first_failure(_expected(reply, expect))


def judge_declared(reply: Reply, request: Request) -> Verdict:
    """Whether a whole reply meets its request's schema, `tool_choice` and tool definitions."""
    return first_failure(_declared(reply, request))


def _expected(reply: Reply, expect: Expect) -> Iterator[Verdict]:
    if expect.calls is not None:
        yield judge_calls(reply.calls, reply.text, expect.calls)
    elif reply.calls and not reply.text.strip():
        yield Verdict("unwanted-call", f"{quote(reply.calls[0].name)} was called, with no answer")
    if expect.card is not None:
        yield judge_card(reply.text, expect.wanted_card)
    if not reply.calls and not reply.text.strip():
        yield Verdict("empty", "the reply is empty")
    if expect.schema is not None:
        yield _judge_json(strict_json.unfenced(reply.text), expect.schema)
    yield from judge_text(reply.text, expect)


def _declared(reply: Reply, request: Request) -> Iterator[Verdict]:
    choice = request.tool_choice
    function = choice.get("function") if isinstance(choice, dict) else None
    named = function.get("name") if isinstance(function, dict) else None
    if not reply.calls and (named or choice == "required"):
        yield no_call(reply.text)
    for call in reply.calls:
        if choice == "none":
            yield Verdict("unwanted-call", f"{quote(call.name)} was called, though none may be")
        if named and call.name != named:
            yield Verdict("wrong-tool", f"{quote(call.name)} was called in place of {named}")
        yield judge_definition(call, request.tools)
    if request.schema is not None and not reply.calls:
        # No fence is forgiven here: a client that sent a schema parses the text as it comes.
        yield _judge_json(reply.text, request.schema)


def _judge_json(text: str, schema: Json) -> Verdict:
    if not text.strip():
        return Verdict("empty", "the reply is empty")
    try:
        value = strict_json.parse(text)
    except ValueError as error:
        return Verdict("broken", f"the reply is not valid JSON: {error}")
    return check_schema(schema, value, len(text), "wrong-shape")
