"""A reply and an expectation give a verdict. No model judges, and nothing here does I/O.

>>> from leadline.conversation import Reply
>>> judge(Reply(text="It is Paris."), expectation({"contains": "paris"})).ok
True
"""

from leadline.judge.calls import calls_in_text
from leadline.judge.cards import CardParse, parse_card
from leadline.judge.checks import judge, judge_declared
from leadline.judge.expect import BadExpectation, Expect, ExpectedCall, ExpectedCard, expectation
from leadline.judge.verdict import Verdict

__all__ = [
    "BadExpectation",
    "CardParse",
    "Expect",
    "ExpectedCall",
    "ExpectedCard",
    "Verdict",
    "calls_in_text",
    "expectation",
    "judge",
    "judge_declared",
    "parse_card",
]
