"""What the model is sent for each part of a document, and to merge its answers."""

import re
from typing import Literal

from msgspec import json
from msgspec.structs import replace

from leadline.conversation import Message, Request
from leadline.fit.document import cues
from leadline.fit.document.finding import Document, earlier_words
from leadline.fit.history.signs import pinned_in
from leadline.fit.shrink.cuts import Count

Job = Literal["rewrite", "condense", "list", "unknown"]
"""What the request says of its answer. Where it is `unknown`, the first part's answer tells."""

TAG = "document"

# Small models take any way out that they are offered, so no prompt offers one for an empty part.
_ONE_PART = "Below is one part of a longer document, and then a request."
_FOR_A_REWRITE = " Carry it out on this part alone. Reply with the result and nothing else."
_MERGE = (
    "A long document was read in parts. Below are notes on each part, in order, and then a "
    "request. Answer it once for the whole document, using all the notes. Don't mention the notes."
)
_NO_NOTES = "No part of the document has anything on this."
_LONGEST_SCHEMA = 1500
_SHAPING = ("grammar", "json_schema", "guided_", "structured_outputs")
"""Fields of a server's own that bind the form of a reply begin with one of these."""


def job_of(request: Request, instruction: str) -> Job:
    if not instruction and request.messages[0].role == "system":
        instruction = request.messages[0].text
    bound = request.schema is not None or any(name.startswith(_SHAPING) for name in request.extra)
    if bound or request.tool_choice not in (None, "auto", "none"):
        return "condense"
    # A word such as "main" or "list" may just name a thing in the text to rewrite.
    jobs: dict[Job, re.Pattern[str]] = {"rewrite": cues.REWRITES, "list": cues.LISTS}
    first = {job: found.start() for job, cue in jobs.items() if (found := cue.search(instruction))}
    if cues.CONDENSES.search(instruction):
        return "unknown" if "rewrite" in first else "condense"
    return min(first, key=lambda job: first[job], default="unknown")


class Prompts:
    """Each prompt begins with the same words, which the server then has to evaluate only once."""

    def __init__(self, request: Request, document: Document, tokens: int, count: Count) -> None:
        """Up to `tokens` go to what the user said earlier."""
        self.job = job_of(request, document.instruction)
        self._document = document
        messages = request.messages
        opening = next(index for index, message in enumerate(messages) if message.role != "system")
        self._system = list(messages[:opening])
        self._attachments = tuple(
            replace(attachment, at=0)
            for index in sorted({*document.turn, *document.asked})
            for attachment in messages[index].attachments
        )
        said: list[str] = []
        for text in earlier_words(messages, document):
            if (tokens := tokens - count(text) - 1) < 0:
                break
            said.insert(0, text)
        standing = [m.text for m in messages[opening:] if m.pinned or m.role == "system"]
        standing += [text for m in messages if m.role == "user" for text in pinned_in(m.text)]
        earlier = "\n".join([*said, *standing])
        self._earlier = earlier and f"Said earlier in this chat:\n{earlier}\n\n"
        schema = json.encode(request.schema).decode() if request.schema else ""
        fits = 0 < len(schema) <= _LONGEST_SCHEMA
        self._wanted = f" Note what is needed to fill in this schema: {schema}" if fits else ""

    def part(self, text: str) -> list[Message]:
        how = _FOR_A_REWRITE if self.job == "rewrite" else self._wanted
        return self._asking(f"{_ONE_PART}{how}\n\n", TAG, text)

    def only_part(self, text: str) -> list[Message]:
        return self._asking("", TAG, text)

    def merge(self, notes: str) -> list[Message]:
        return self._asking(f"{_MERGE}\n\n", "notes", notes or _NO_NOTES)

    def _asking(self, note: str, tag: str, text: str) -> list[Message]:
        indent = text[: len(text) - len(text.lstrip())].rpartition("\n")[2][-80:]
        text = indent + text.strip()
        if frame := self._document.frame:
            prompt = f"{frame.start}{text}{frame.end}"
        else:
            while f"</{tag}>" in text:  # The text must not be able to close its own tag.
                tag += "_"
            instruction = self._document.instruction
            prompt = f"{self._earlier}{note}<{tag}>\n{text}\n</{tag}>\n\n{instruction}".rstrip()
        return [*self._system, Message("user", prompt, attachments=self._attachments)]
