"""What holds for any conversation."""

import json
import os
import pickle
import re
import subprocess
import sys
from functools import cache
from itertools import groupby, takewhile
from random import Random

import pytest

from leadline.conversation import TooLong
from leadline.fit import Fitter
from tests.fit.chats import METER, conversation, fit, meters, shown

SEEDS = range(160)


@cache
def cases():
    """Each conversation that had to be compacted, with its meter, budget and result."""
    found = []
    for seed in SEEDS:
        meter, budget = meters()[seed % 2], Random(seed).choice([700, 1500, 3500, 8000])
        messages = conversation(seed, tidy=seed % 3 > 0)
        try:
            fitted = fit(messages, budget, fitter=Fitter(meter), recall=seed % 7 > 0)
        except TooLong:
            assert budget < 1500 or any(message.attachments for message in messages), seed
            continue
        if fitted.receipt.compacted:
            found.append((seed, messages, meter, budget, fitted))
        else:
            assert fitted.request.messages is messages
    assert len(found) > len(SEEDS) * 0.7
    return found


def pairs(messages, fitted):
    """Each forwarded message under its index in the request."""
    gone = {n for first, last in fitted.receipt.evicted_messages for n in range(first, last + 1)}
    kept = [index for index in range(len(messages)) if index not in gone]
    return dict(zip(kept, fitted.request.messages, strict=True))


def test_it_fits():
    for seed, _, meter, budget, fitted in cases():
        assert meter.total(fitted.request) == fitted.receipt.forwarded_tokens <= budget, seed


def test_the_head_is_unchanged():
    for seed, messages, _, _, fitted in cases():
        head = list(takewhile(lambda message: message.role == "system", messages))
        assert fitted.request.messages[: len(head)] == head, seed
        systems = [m for m in fitted.request.messages if m.role == "system"]
        assert all(message in messages for message in systems), seed


def test_the_task_and_the_newest_turn_stay_and_are_whole_if_they_can_be():
    for seed, messages, meter, budget, fitted in cases():
        users = [index for index, message in enumerate(messages) if message.role == "user"]
        kept = pairs(messages, fitted)
        assert {users[0], len(messages) - 1} <= kept.keys(), seed
        size = sum(meter.message(messages[index]) for index in {users[0], users[-1]})
        if seed % 3 and size < budget * 0.7 - 500:
            assert kept[users[0]].text.startswith(messages[users[0]].text), seed
            assert messages[users[-1]].text.strip() in shown(fitted), seed


def test_calls_keep_their_results_and_their_json():
    for seed, messages, _, _, fitted in cases():
        sent = fitted.request.messages
        calls = [call for message in sent for call in message.calls]
        assert [call.id for call in calls] == [m.call_id for m in sent if m.call_id], seed
        assert all(isinstance(json.loads(call.arguments), dict) for call in calls), seed
        for index, message in pairs(messages, fitted).items():
            assert message.attachments == () or messages[index].attachments, seed
            assert len(message.attachments) == len(messages[index].attachments), seed


def test_roles_keep_alternating():
    for seed, _, _, _, fitted in cases():
        if seed % 3:
            sent = fitted.request.messages
            turns = [m.role for m in sent if m.role in ("user", "assistant") and not m.calls]
            assert turns[0] == "user" and turns == [role for role, _ in groupby(turns)], seed


def test_the_receipt_adds_up_and_names_what_changed():
    for seed, messages, meter, _, fitted in cases():
        receipt = fitted.receipt
        added = receipt.recalled_tokens + receipt.marker_tokens
        assert receipt.original_tokens - receipt.evicted_tokens + added == receipt.forwarded_tokens
        assert min(receipt.recalled_tokens, receipt.marker_tokens) >= 0, seed
        kept = pairs(messages, fitted)
        gone = sum(meter.message(m) for index, m in enumerate(messages) if index not in kept)
        assert gone - 8 <= receipt.evicted_tokens <= receipt.original_tokens, seed
        for index, message in kept.items():
            if index not in receipt.shrunk_messages:
                whole = messages[index]
                assert whole.text in message.text and whole.calls == message.calls, seed
                assert message.role != "assistant" or message is whole, seed


def test_there_is_one_marker_and_it_is_in_a_user_turn():
    for seed, _, _, _, fitted in cases():
        marked = [m.role for m in fitted.request.messages for _ in _markers(m.text)]
        assert marked == ["user"], seed


def _markers(text):
    return re.findall(r"\[About \d+ tokens were left out", text)


def requests(messages):
    """What a client would send on the way: the history before each reply."""
    return [messages[:n] for n, m in enumerate(messages) if m.role == "assistant"] + [messages]


def growing(seed, fitter):
    for messages in requests(conversation(seed, tidy=True)):
        try:
            yield fit(messages, 3500, fitter=fitter or Fitter(METER))
        except TooLong:
            yield None


def _last_compaction(fitted):
    return fitted and fitted.rendered and fitted.rendered.cut


@pytest.mark.parametrize("meter", [0, 1])
def test_between_compactions_the_prompt_only_grows(meter):
    """Only the message that was last may change, when its quotes are taken out."""
    fitter, grew = Fitter(meters()[meter]), 0
    for seed in SEEDS[: len(SEEDS) // 8]:
        before = None
        for after in growing(seed, fitter):
            if _last_compaction(before) and _last_compaction(before) == _last_compaction(after):
                old, new = before.request.messages, after.request.messages
                asked = len(old) - 1
                assert new[asked].text in old[asked].text, seed
                assert len(new) > len(old), seed
                assert all(a == new[n] for n, a in enumerate(old) if n != asked), seed
                grew += 1
            before = after
    assert grew > 100


_FRESH = """
import pickle, sys
from tests.fit.test_properties import growing
pickle.dump([list(growing(seed, None)) for seed in range(6)], sys.stdout.buffer)
"""


def test_a_fresh_process_forwards_what_a_warm_one_does():
    """It has another hash seed, and a new fitter for each request."""
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    fresh = subprocess.check_output([sys.executable, "-c", _FRESH], env=environment)
    warm = Fitter(METER)
    for _ in range(2):
        assert [list(growing(seed, warm)) for seed in range(6)] == pickle.loads(fresh)
