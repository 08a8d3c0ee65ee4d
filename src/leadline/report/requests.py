"""Sentences about one request, which `leadline log` and the live page share."""

from leadline.conversation import Reading
from leadline.conversation.warmed import Warmed
from leadline.report.text import duration, percent

_ANSWERS = {"joined": "joined in order", "merged": "merged"}


def reading_note(reading: Reading | None) -> str:
    if reading is None:
        return ""
    shown = f"The model was shown {percent(reading.share)} of a document of "
    shown += f"{reading.document_tokens:,} tokens"
    if reading.way == "excerpt":
        return f"{shown}. The rest was left out."
    return (
        f"{shown}, in {reading.parts:,} parts, and its answers were {_ANSWERS[reading.way]}. That "
        f"took {reading.calls:,} calls, of up to {reading.largest_prompt:,} tokens. The forwarded "
        "tokens are their sum."
    )


def warming_note(warmed: Warmed | None) -> str:
    if warmed is None:
        return ""
    return (
        f"The server read {warmed.tokens:,} tokens ahead, in {duration(warmed.seconds)} of idle "
        f"time. This prompt began {'as was guessed' if warmed.hit else 'differently'}."
    )
