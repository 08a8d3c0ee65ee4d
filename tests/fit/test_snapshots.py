"""Whole prompts, to read as the model would. `LEADLINE_UPDATE_SNAPSHOTS=1` writes them anew."""

import os
from pathlib import Path

import pytest

from tests.fit.chats import fit, prose, user
from tests.fit.runs import Run
from tests.fit.test_chats import TRIPS, trip


def agent(in_text):
    run = Run("Fix the typo in the README.", in_text=in_text).write("README.md", "# Harbour")
    run.order("Never touch vendor.lock.", after="The typo is fixed.")
    run.order("Large uploads fail. Find out why, and fix it.", after="I won't.")
    run.plan(Reproduce="pending", Fix="pending").read("app.ini", "timeout = 30\nretries = 2")
    run.shell("make test", "1 failed, 9 passed\nExit code 1").work(12, 50)
    run.edit("app.ini", "timeout = 30", "timeout = 240").plan(Reproduce="completed", Fix="pending")
    return run.work(16, 50).messages


BURIED = f"{prose(2000, 1)}\nThe vault code is 4821.\n{prose(2000, 2)}"
PROMPTS = {
    "agent": (agent(False), 1800),
    "agent_in_text": (agent(True), 1800),
    "chat": (trip(TRIPS["English"], "Which hotel did we pick for Porto?", 14), 2000),
    "paste": (
        [user(f"{BURIED}\n\nWhat is the vault code?")],
        1000,
    ),
}


@pytest.mark.parametrize("name", PROMPTS)
def test_the_prompt_is_as_recorded(name):
    messages = fit(*PROMPTS[name]).request.messages
    prompt = "".join(f"==== {m.role}\n{m.text_and_calls().strip()}\n" for m in messages)
    file = Path(__file__).parent / "snapshots" / f"{name}.txt"
    if os.environ.get("LEADLINE_UPDATE_SNAPSHOTS"):
        file.write_text(prompt, "utf-8")
    assert prompt == file.read_text("utf-8")
