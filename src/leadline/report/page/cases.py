"""A run's prompts, replies and verdicts, packed for the page's script.

Thousands of prompts share their filler, and each depth's extends the last. So each line of text
and each message is kept once, and texts and prompts are runs of their numbers.
"""

import base64
import gzip
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from msgspec import json
from msgspec.structs import replace

from leadline.conversation import Json, Message
from leadline.conversation.visible import visible
from leadline.probe.cases import Case
from leadline.probe.grading import grade_steps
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

    def pack(self) -> Json:
        cases, results = self._plan.suite.cases, self._contender.results
        attempts = [attempt for attempt in self._run.attempts if attempt.status != "running"]
        keys = sorted({(False, d) for d in results} | {(a.guarded, a.depth) for a in attempts})
        grid: dict[str, dict[tuple[bool, int], list[Json]]] = {
            case.id: {key: [] for key in keys} for case in cases
        }
        for attempt in sorted(attempts, key=lambda attempt: attempt.sample):
            grid[attempt.case][attempt.guarded, attempt.depth].append(self._attempt(attempt))
        name = depth_name if self._run.summary.depths else lambda _: "Attempts"
        return {
            "label": self._contender.label,
            "columns": [{"name": name(depth), "guarded": guarded} for guarded, depth in keys],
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
            "task": bool(world and self._run.summary.depths),  # An agent has one step.
            "turns": self._number(self._turns(case, [])),
            "expected": visible(json.format(json.encode(wanted)).decode()),
            "facts": [[visible(fact), self._plan.facts_of(case.id)[fact]] for fact in case.facts],
        }

    def _attempt(self, attempt: Attempt) -> Json:
        case = self._run.case(attempt)
        usage = attempt.steps[-1].usage if attempt.steps else None
        steps = self._steps(case, attempt.steps)
        if attempt.unanswered:
            steps.append({"unanswered": True})
        fields = {
            "status": attempt.status,
            "kind": attempt.kind,
            "reason": visible(attempt.reason),
            "limit": attempt.guard_limit,
            "steps": steps,
            "wrongStep": case.world and self._wrong_step(case, attempt, len(steps)),
            "promptTokens": usage and usage.prompt_tokens,
            "replyTokens": usage and usage.reply_tokens,
            "seconds": round(sum(step.seconds for step in attempt.steps), 2),
        }
        opening = self._opening(case, self._run.passages(attempt))
        return {"opening": opening} | {name: value for name, value in fields.items() if value}

    def _steps(self, case: Case, steps: Sequence[Step]) -> list[Json]:
        """Each reply as the model wrote it, with the results that a task's tools gave."""
        packed: list[Json] = [{"text": visible(spelled_reply(step))} for step in steps]
        for fields, step in zip(packed, steps, strict=True):
            if step.thinking:
                fields["thinking"] = visible(step.thinking)
        if case.world:
            taken = self._turns(case, steps)[len(self._turns(case, [])) :]
            replies = [at for at, message in enumerate(taken) if message.role == "assistant"]
            for fields, (start, end) in zip(packed, pairwise([*replies, len(taken)]), strict=True):
                fields["results"] = self._number(taken[start + 1 : end])
        return packed

    def _wrong_step(self, case: Case, attempt: Attempt, last: int) -> int:
        """Counted from 1, or 0 for a pass. A task can go on for some steps after its mistake."""
        if attempt.status != "failed":
            return 0 if attempt.passed else last
        grade = grade_steps(attempt.steps, self._plan.suite, case, self._plan.settings.mode)
        return (grade and grade.step) or last

    def _turns(self, case: Case, taken: Sequence[Step]) -> list[Message]:
        """The case's own messages, and those of the steps that it took."""
        messages = build(self._bare, case, 0, steps=taken).messages
        return [message for message in messages if message.role != "system"]

    def _opening(self, case: Case, passages: int) -> int:
        """The place of all that comes before the case's own turns: tools, system text, filler."""
        key = (self._heads[case.id], passages)
        if key not in self._opening_places:
            # Filler tools are JSON already, and decoding them again for each head is slow.
            settings = self._plan.settings
            extra = passages if (settings.filler, settings.mode) == ("tools", "native") else 0
            request = build(
                self._plan, replace(case, history=[], progress=[], world=None), passages - extra
            )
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
