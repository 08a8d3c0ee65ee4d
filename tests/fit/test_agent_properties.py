"""What holds for any agent's run. A failure shrinks to a short run."""

import json
import re

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leadline.conversation import Request
from leadline.fit import Fitter, Room
from leadline.fit.wording import POINTER
from tests.fit.chats import METER, fit, prose
from tests.fit.runs import Run

FITTER = Fitter(METER)
PATHS = st.sampled_from([f"conf/part{n}.ini" for n in range(4)])
MOVES = st.one_of(
    st.tuples(st.just("work"), st.integers(1, 6), st.sampled_from([5, 120, 400, 4000])),
    st.tuples(st.sampled_from(["read", "write", "edit", "search"]), PATHS),
    st.tuples(st.sampled_from(["plan", "order", "rule", "yes", "hook", "ask"])),
)
any_run = given(
    st.lists(MOVES, min_size=4, max_size=40), st.booleans(), st.sampled_from([3000, 7000])
)
seeded = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


class Played:
    """A run, and what is true at its end. Each value in a file is a number that is used once."""

    def __init__(self, moves, in_text):
        self.run = Run(in_text=in_text).work(1)
        self.must_stay, self.changed, self.replaced = {}, set(), {}
        for self.number, (move, *arguments) in enumerate(moves, 7000):
            getattr(self, move)(*arguments)

    def work(self, steps, words):
        self.run.work(1 if words > 1000 else steps, words)

    def _value(self, path):
        return self.run.files[path].split("\n")[0]

    def read(self, path):
        self.run.read(path, self.run.files.get(path, f"depth = v{self.number}\nwidth = 3"))

    def search(self, path):
        if path in self.run.files:
            self.run.shell(f"grep depth {path}", self._value(path))

    def write(self, path):
        if path in self.run.files:
            self.replaced[self._value(path)] = path
        self.run.write(path, f"depth = v{self.number}\nwidth = 3")
        self.changed.add(path)

    def edit(self, path):
        if path in self.run.files:
            self.replaced[self._value(path)] = path
            self.run.edit(path, self._value(path), f"depth = v{self.number}")
            self.changed.add(path)

    def plan(self):
        self.must_stay["plan"] = f"Job{self.number}"
        self.run.plan(**{self.must_stay["plan"]: "pending"})

    def order(self):
        self.must_stay["order"] = f"Task {self.number}: {prose(40, self.number)}"
        self.run.order(self.must_stay["order"]).work(1, 5)

    def rule(self):
        self.must_stay[self.number] = f"Never touch pier {self.number}."
        self.run.order(self.must_stay[self.number]).work(1, 5)

    def ask(self):
        self.run.order("What is the depth?").work(1, 5)

    def yes(self):
        self.run.order("yes", after="Go on?").work(1, 5)

    def hook(self):
        self.run.work(1, 5).note("<hook_context>The formatter ran.</hook_context>")


def text_of(fitted):
    return "\n".join(message.text_and_calls() for message in fitted.request.messages)


@seeded
@any_run
def test_the_work_in_hand_survives(moves, in_text, budget):
    played = Played(moves, in_text)
    text = text_of(fit(played.run.messages, budget, fitter=FITTER))
    assert not [each for each in (*played.must_stay.values(), *played.changed) if each not in text]


@seeded
@any_run
def test_nothing_outdated_stands_alone(moves, in_text, budget):
    played = Played(moves, in_text)
    text = text_of(fit(played.run.messages, budget, fitter=FITTER))
    for old, path in played.replaced.items():
        assert old not in text or played._value(path) in text, old


@seeded
@any_run
def test_it_fits_and_keeps_its_head_and_its_calls_whole(moves, in_text, budget):
    messages = Played(moves, in_text).run.messages
    fitted = fit(messages, budget, fitter=FITTER)
    sent = fitted.request.messages
    assert METER.total(fitted.request) == fitted.receipt.forwarded_tokens <= budget
    assert sent[0] is messages[0] and sent[1].text.startswith(messages[1].text)
    calls = [call for message in sent for call in message.calls]
    assert [call.id for call in calls] == [m.call_id for m in sent if m.role == "tool"]
    assert all(json.loads(call.arguments) for call in calls)
    assert fitted == fit(messages, budget)


@seeded
@any_run
def test_the_receipt_agrees_with_counts_of_the_prompt_itself(moves, in_text, budget):
    messages = Played(moves, in_text).run.messages
    fitted = fit(messages, budget, fitter=FITTER)
    receipt, sizes = fitted.receipt, list(map(METER.message, messages))
    gone = sum(sum(sizes[first : last + 1]) for first, last in receipt.evicted_messages)
    shrunk = sum(sizes[index] for index in receipt.shrunk_messages)
    assert receipt.original_tokens == METER.total(Request(model="m", messages=messages))
    assert gone <= receipt.evicted_tokens <= gone + shrunk
    added = re.findall(
        r"\[[^\n\]]+:\]\n.*?\[End of quotes\]|\[About \d+ tokens[^\]]*\]",
        text_of(fitted),
        re.DOTALL,
    )
    if not shrunk:
        counted = sum(map(METER.text, added)) + text_of(fitted).count(
            "Use the quotes"
        ) * METER.text(POINTER)
        assert abs(receipt.recalled_tokens + receipt.marker_tokens - counted) <= 3 * len(added)
    listed = {i for s in receipt.sections for a, b in s.messages for i in range(a, b + 1)}
    evicted = {i for first, last in receipt.evicted_messages for i in range(first, last + 1)}
    assert not receipt.compacted or listed | evicted == set(range(len(messages)))


def test_the_next_prompts_start_is_known_when_a_reply_ends():
    messages, room = Run().work(120).messages, Room(window=8000, budget=7000, ceiling=7000)
    guesses = 0
    for stop in range(3, len(messages), 2):
        if guess := FITTER.next_prefix(Request(model="m", messages=messages[:stop]), room):
            assert (
                fit(messages[: stop + 1], 7000, fitter=FITTER).request.messages[:-1]
                == guess.messages
            )
            guesses += 1
    assert guesses > 60
