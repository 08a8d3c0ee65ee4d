"""A recorded request, laid out so that what the client sent stands beside what the model got."""

from collections.abc import Sequence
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
    sent, got = _spelled(found.sent), _spelled(found.forwarded)
    stretches = [
        {"same": change == "equal", "sent": sent[a:b], "got": [] if change == "equal" else got[c:d]}
        for change, a, b, c, d in SequenceMatcher(None, sent, got).get_opcodes()
    ]
    return {"stretches": stretches, "reply": found.reply and visible(spelled_reply(found.reply))}


def _spelled(messages: Sequence[Message]) -> list[tuple[str, str]]:
    return [(m.role, visible(spelled_reply(m).replace("\r\n", "\n"))) for m in messages]
