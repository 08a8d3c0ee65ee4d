"""Plans a request again after the server has refused or cut what was counted as fitting."""

import math
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from leadline.conversation import Flag, Overflow, Request, TooLong
from leadline.conversation.codes import FlagCode
from leadline.guard.planning import Correction, Plan, Planner

_MOST_REFITS = 10
_BLIND_SHARES = (0.9, 0.75, 0.6, 0.45, 0.3, 0.2, 0.1)
"""The parts of the room to try in turn, where the server's error gives no count."""
_SHARE_STEPS = 20
"""A share is rounded down to one of this many, so that it stays the same from turn to turn."""


class Refits:
    """The further tries at one request."""

    def __init__(self, planner: Planner, request: Request) -> None:
        self._planner, self._request = planner, request
        self._correction = Correction()
        self._left = _MOST_REFITS

    async def after(self, refused: Plan, refusal: Overflow) -> Plan:
        """The next plan to try. Raises `TooLong` if there is none."""
        self._planner.backend.forget()
        self._left -= 1
        if self._left >= 0 and not refused.forwarded.allow_cut:
            # The server may have a new window, and images may now be measured.
            plan = await self._planner.plan(self._request, self._correction)
            if plan.forwarded != refused.forwarded:
                return self._flagged(plan, refused)
            for correction in _corrections(self._correction, refused, refusal):
                with suppress(TooLong):
                    plan = await self._planner.plan(self._request, correction)
                    if plan.forwarded != refused.forwarded:
                        self._correction = correction
                        return self._flagged(plan, refused)
        model, room = refused.model, refused.room
        sizes = await self._planner.fitting.sizes(refused.prepared, model, room.tool_tokens)
        limit = min(room.budget, refused.receipt.forwarded_tokens - 1)
        advice = f"Shorten the prompt, or use a larger window. The server said: {refusal}"
        raise TooLong(sizes, limit, model.window, advice) from refusal

    def _flagged(self, plan: Plan, refused: Plan) -> Plan:
        receipt, correction = plan.receipt, self._correction
        receipt.request_id = refused.receipt.request_id
        changes = {
            f"a window of {correction.window} was used": correction.window,
            f"{correction.unseen} tokens that it adds were counted": correction.unseen,
            f"{correction.share:.0%} of the room was used": correction.share < 1,
        }
        if made := [words for words, applies in changes.items() if applies]:
            note = f"The server refused a first try, so {' and '.join(made)}."
            receipt.flags.append(Flag(FlagCode.REFITTED, note))
        return plan


def _corrections(last: Correction, refused: Plan, refusal: Overflow) -> Iterator[Correction]:
    """What to try, best first. The server's own figures lead."""
    if refusal.window and refusal.window < refused.model.window:
        yield (last := replace(last, window=refusal.window))
    counted, true = refused.receipt.forwarded_tokens, refusal.prompt_tokens or 0
    if true > counted:
        if refused.model.meter.exact:  # The text is counted right, so the rest is an addition.
            yield replace(last, unseen=last.unseen + true - counted)
        share = math.floor(counted / true * _SHARE_STEPS) / _SHARE_STEPS
        if 0 < share < last.share:
            yield replace(last, share=share)
    yield from (replace(last, share=share) for share in _BLIND_SHARES if share < last.share)
