"""What can be wrong with a reply that the server calls a success."""

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from leadline.conversation import Check, Flag, Receipt, Reply, Request
from leadline.conversation.codes import FlagCode
from leadline.fit import repeats_marker
from leadline.judge import Expect, judge, judge_declared
from leadline.judge.verdict import Verdict, first_failure


async def check_reply(
    reply: Reply, request: Request, expect: Expect | None, receipt: Receipt
) -> None:
    """Put the judge's verdict in the receipt, if there is anything to hold the reply to."""
    if not (expect or reply.calls or request.tool_choice or request.schema is not None):
        return
    verdict = await asyncio.to_thread(_verdict, reply, request, expect)  # A schema may be huge.
    receipt.checks.append(Check(verdict.kind, verdict.reason))
    if verdict.failed:
        receipt.flags.append(Flag(FlagCode.REPLY_FAILED, f"{verdict.kind}: {verdict.reason}."))
    elif not verdict.ok:
        receipt.flags.append(Flag(FlagCode.REPLY_UNCHECKED, f"Not checked: {verdict.reason}."))


def _verdict(reply: Reply, request: Request, expect: Expect | None) -> Verdict:
    return first_failure(
        [judge_declared(reply, request), *([judge(reply, expect)] if expect else [])]
    )


def reply_flags(reply: Reply, *, window_limits: bool) -> Iterator[Flag]:
    """`window_limits` says that the reply would meet the window's end before any other cap."""
    if reply.finish == "length" and window_limits:
        yield Flag(
            FlagCode.REPLY_CUT_BY_WINDOW,
            "The window filled before the reply ended. Raise --reply-reserve or the window.",
        )
    if reply.thinking and not reply.text.strip() and not reply.calls:
        yield Flag(
            FlagCode.THINKING_ONLY,
            "The reply is empty: thinking took all its tokens. "
            "Allow more tokens, or turn thinking off with --no-think.",
        )
    if any(repeats_marker(call.arguments) for call in reply.calls):
        yield Flag(
            FlagCode.MARKER_IN_CALL,
            "A tool call repeats Leadline's note about left-out text. "
            "The model may be about to write that note in place of the text.",
        )


def second_try(request: Request, check: Check) -> Request | None:
    """The request with the reason for the failure at its end, where that can be said."""
    *earlier, last = request.messages
    if request.kind != "chat" or last.role == "assistant":
        return None
    note = f"[A first answer to this was rejected: {check.reason}. Answer again.]"
    return replace(request, messages=[*earlier, last.with_text(f"{last.text}\n\n{note}")])
