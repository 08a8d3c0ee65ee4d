"""A run's prompts, replies and verdicts, packed for the page's script.

Thousands of prompts share their filler, and each depth's extends the last. So each line of text
and each message is kept once, and texts and prompts are runs of their numbers.
"""

import base64
import gzip
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from msgspec import json
from msgspec.structs import replace

from leadline.conversation import Json, Message
from leadline.conversation.visible import visible
from leadline.probe.cases import Case
from leadline.probe.prompts import build
from leadline.probe.records import Attempt, Step
from leadline.report.comparison import Contender, depth_name
from leadline.report.text import spelled_reply

Spans = tuple[int, ...]
"""Start, end, start, end and so on."""


def packed_cases(contender: Contender) -> str:
    """JSON, gzipped and in base64, where no text can be taken for markup."""
    return base64.b64encode(
        gzip.compress(json.encode(_Packer(contender).pack()), 4, mtime=0)
    ).decode()


class _Pool(dict[Any, int]):
    def spans(self, items: Iterable[Hashable]) -> Spans:
        spans: list[int] = []
        for item in items:
            number = self.setdefault(item, len(self))
            if spans and spans[-1] == number:
                spans[-1] += 1
            else:
                spans += (number, number + 1)
        return tuple(spans)


class _Packer:
    def __init__(self, contender: Contender) -> None:
        self._contender, self._run, self._plan = contender, contender.run, contender.run.plan
        self._bare = replace(self._plan, sheets=[], filler=[])
        self._lines, self._messages = _Pool(), _Pool()
        self._text = lru_cache(64)(self._split)
        self._history = lru_cache(64)(self._number)
        self._filler = cache(lambda n: self._lines.spans(p.text for p in self._plan.filler[:n]))
        self._openings: list[Spans] = []
        self._opening_places: dict[tuple[bytes, int], int] = {}
        sheets = {case: n for n, sheet in enumerate(self._plan.sheets) for case in sheet.cases}
        self._heads = {
            case.id: json.encode((case.system, case.tools, sheets.get(case.id)))
            for case in self._plan.suite.cases
        }
        self._questions = {case.id: self._turns(case, []) for case in self._plan.suite.cases}

    def pack(self) -> Json:
        cases, results = self._plan.suite.cases, self._contender.results
        attempts = [attempt for attempt in self._run.attempts if attempt.status != "running"]
        keys = sorted({(False, d) for d in results} | {(a.guarded, a.depth) for a in attempts})
        grid: dict[str, dict[tuple[bool, int], list[Json]]] = {
            case.id: {key: [] for key in keys} for case in cases
        }
        for attempt in sorted(attempts, key=lambda attempt: attempt.sample):
            grid[attempt.case][attempt.guarded, attempt.depth].append(self._attempt(attempt))
        return {
            "label": self._contender.label,
            "columns": [{"name": depth_name(depth), "guarded": guarded} for guarded, depth in keys],
            "cases": [self._case(case) | {"cells": [*grid[case.id].values()]} for case in cases],
            "openings": self._openings,
            "messages": list(self._messages),
            "lines": list(map(visible, self._lines)),
        }

    def _case(self, case: Case) -> Json:
        world = case.world
        wanted = {"goal": world.goal, "forbidden": world.forbidden} if world else case.expect
        return {
            "id": visible(case.id),
            "prompt": visible(case.prompt[:300]),
            "expected": visible(json.format(json.encode(wanted)).decode()),
            "facts": [[visible(fact), self._plan.facts_of(case.id)[fact]] for fact in case.facts],
        }

    def _attempt(self, attempt: Attempt) -> Json:
        case = self._run.case(attempt)
        *taken, last = attempt.steps or [Step()]
        usage = last.usage
        fields = {
            "status": attempt.status,
            "kind": attempt.kind,
            "reason": visible(attempt.reason),
            "limit": attempt.guard_limit,
            "turns": self._turns(case, taken) if taken else self._questions[case.id],
            "thinking": visible(last.thinking),
            "text": visible(spelled_reply(last)),
            "promptTokens": usage and usage.prompt_tokens,
            "replyTokens": usage and usage.reply_tokens,
            "seconds": round(sum(step.seconds for step in attempt.steps), 2),
        }
        opening = self._opening(case, self._run.passages(attempt))
        return {"opening": opening} | {name: value for name, value in fields.items() if value}

    def _turns(self, case: Case, taken: Sequence[Step]) -> Spans:
        """The case's own, up to its last request."""
        messages = build(self._bare, case, 0, steps=taken).messages
        return self._number([message for message in messages if message.role != "system"])

    def _opening(self, case: Case, passages: int) -> int:
        """The place of all that comes before the case's own turns: tools, system text, filler."""
        key = (self._heads[case.id], passages)
        if key not in self._opening_places:
            # Filler tools are JSON already, and decoding them again for each head is slow.
            settings = self._plan.settings
            extra = passages if (settings.filler, settings.mode) == ("tools", "native") else 0
            request = build(self._plan, replace(case, history=[], world=None), passages - extra)
            own = self._lines.spans(json.encode(tool).decode() for tool in request.tools)
            tools = own + self._filler(extra)
            messages = tuple(request.messages[:-1])
            self._opening_places[key] = len(self._openings)
            self._openings.append(
                self._messages.spans([("tools", tools)] if tools else [])
                + self._number(messages[:1])
                + self._history(messages[1:])
            )
        return self._opening_places[key]

    def _number(self, messages: Sequence[Message]) -> Spans:
        return self._messages.spans((m.role, self._text(spelled_reply(m))) for m in messages)

    def _split(self, text: str) -> Spans:
        return self._lines.spans(text.replace("\r\n", "\n").split("\n"))
