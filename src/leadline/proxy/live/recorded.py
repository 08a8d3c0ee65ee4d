"""A recorded request, laid out so that what the client sent stands beside what the model got."""

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

from leadline.conversation import BadRequest, Json, Message
from leadline.conversation.visible import visible
from leadline.report.text import spelled_reply
from leadline.store.recordings import Recorder


def compared(recordings: Recorder, request_id: str) -> Json:
    """The two lists of messages, cut into stretches that are the same or that differ."""
    found = recordings.find(request_id)
    if found is None:
        raise BadRequest(
            "This request's text isn't recorded. Only chats are, while --record is on, and the "
            "oldest are deleted."
        )
    # The matcher prefers the first of two equal messages, but it is the newest that are kept.
    sent, got = found.sent[::-1], found.forwarded[::-1]
    matcher = SequenceMatcher(None, list(map(_identity, sent)), list(map(_identity, got)))
    stretches = [
        {
            "same": change == "equal",
            "sent": _spelled(sent[a:b][::-1]),
            "got": [] if change == "equal" else _spelled(got[c:d][::-1]),
        }
        for change, a, b, c, d in reversed(matcher.get_opcodes())
    ]
    return {"stretches": stretches, "reply": found.reply and visible(spelled_reply(found.reply))}


def _identity(message: Message) -> Hashable:
    return message.role, message.text, message.calls, message.call_id


def _spelled(messages: Sequence[Message]) -> list[tuple[str, str]]:
    return [(m.role, visible(spelled_reply(m).replace("\r\n", "\n"))) for m in messages]
