"""Real agents through `leadline launch`, past the window: `python -m benchmarks.launched claude`.

The model is a script, so this checks the wire and not a model's skill. A real llama-server renders
and counts each prompt, with Qwen3.5's vocabulary and template. The agent must be on the PATH. It
gets an empty home, none of your variables, and no telemetry or update checks.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from aiohttp import web

from benchmarks.standin import exchange
from leadline.store import Store
from leadline.store.ledger import Ledger
from tests.support.tap import tapped
from tests.support.toy import run_toy

FACT = "The harbour gate opens with the code PLOVER-7731."
TURNS = [
    "Read the first notes, then make greet() in app.py say Hello. Never touch LICENSE.",
    "Go on, and read the other notes.",
    "Which code opens the harbour gate?",
]
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
CODEX_SETTINGS = "check_for_update_on_startup = false\nanalytics.enabled = false\n"


def arguments(agent, turn, notes):
    """What a user types for one turn of a session that needs no terminal."""
    prompt, resume = TURNS[turn], ["--continue"] if turn else []
    match agent:
        case "claude":
            return ["-p", prompt, "--allowedTools", "Read,Edit,Bash", *resume]
        case "codex":
            resume = ["resume", "--last"] if turn else []
            return ["exec", "--sandbox", "danger-full-access", *resume, prompt]
        case "opencode":
            return ["run", *resume, prompt]
    quiet = ["--analytics-disable", "--no-check-update", "--no-show-release-notes", "--no-git"]
    return [*quiet, "--yes-always", "--restore-chat-history", "--message", prompt, *notes]


def steps(agent, project, notes):
    """The model's replies, in order: a text, or the name and arguments of a call."""
    app, edit = str(project / "app.py"), "sed -i.old s/Goodbye/Hello/ app.py"
    plan = ["Read the notes", "Mend greet()"]
    todos = [{"content": s, "status": "pending", "activeForm": s, "priority": "high"} for s in plan]
    match agent:
        case "claude":
            reads = [("Read", {"file_path": path}) for path in (*notes, app)]
            change = {"file_path": app, "old_string": "Goodbye", "new_string": "Hello"}
            work = [("Edit", change), ("Bash", {"command": "cat app.py"})]
            opening = []
        case "codex":
            reads = [("exec_command", {"cmd": f"cat {path}"}) for path in (*notes, app)]
            work, opening = [("exec_command", {"cmd": edit})], []
        case "opencode":
            reads = [("read", {"filePath": path}) for path in (*notes, app)]
            work = [("edit", {"filePath": app, "oldString": "Goodbye", "newString": "Hello"})]
            opening = [("todowrite", {"todos": todos})]
        case _:
            return ['app.py\n```\ndef greet():\n    return "Hello"\n```\n', "Read.", "Done."]
    half = len(notes) // 2
    first = [*opening, *reads[:half], reads[-1], *work, "greet() now says Hello."]
    return [*first, *reads[half:-1], "I have read them all.", "Done."]


def write_project(project, count):
    """Notes of about 2,000 tokens each. The second one holds the fact."""
    chance = random.Random(1)
    words = ["ferry", "cargo", "tide", "crane", "pilot", "berth", "fog", "rope", "late", "north"]
    project.mkdir()
    subprocess.run(["git", "init", "-q", str(project)], check=True)
    (project / "app.py").write_text('def greet():\n    return "Goodbye"\n')
    notes = [project / f"note{number}.txt" for number in range(count)]
    for path in notes:
        lines = [" ".join(chance.choices(words, k=30)) + "." for _ in range(60)]
        lines[10:10] = [FACT] if path == notes[1] else []
        path.write_text("\n".join(lines) + "\n")
    return list(map(str, notes))


class Script:
    """Answers in the server's place, once the server has rendered and counted the prompt."""

    def __init__(self, tap, replies, uses_tools):
        self.tap, self.server = tap, tap.upstream
        self.replies, self.uses_tools = replies, uses_tools
        self.prompts, self.sizes = [], []

    async def __call__(self, request, body):
        if "messages" not in body:  # Leadline is warming the server's cache.
            return await self.tap.forward(request)
        rendered = exchange(self.server, "/apply-template", json.dumps(body).encode())[1]
        prompt = json.loads(rendered)["prompt"]
        counted = exchange(self.server, "/tokenize", json.dumps({"content": prompt}).encode())[1]
        self.sizes.append(len(json.loads(counted)["tokens"]))
        reply = "A title"  # Agents also ask for titles, with no tools.
        if body.get("tools") or not self.uses_tools:
            self.prompts.append(prompt)
            reply = self.replies.pop(0)
        return completion(body, reply, self.sizes[-1], f"call_{len(self.sizes)}")


def completion(body, reply, tokens, call_id=""):
    message, finish = {"role": "assistant", "content": reply}, "stop"
    if not isinstance(reply, str):
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        message, finish = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "finish_reason": finish}
    choice["delta" if body.get("stream") else "message"] = message
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    answer = {"id": "0", "created": 0, "model": body["model"], "choices": [choice], "usage": usage}
    if not body.get("stream"):
        return web.json_response(answer)
    events = f"data: {json.dumps(answer)}\n\ndata: [DONE]\n\n"
    return web.Response(text=events, content_type="text/event-stream")


def clean_environment(folder):
    (folder / "home" / ".codex").mkdir(parents=True)
    (folder / "home" / ".codex" / "config.toml").write_text(CODEX_SETTINGS)
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    own = {"HOME": str(folder / "home"), "LEADLINE_STORE": str(folder / "leadline.db")}
    return kept | own | QUIET


def run(agent, tap, upstream, folder, count):
    """The figures of one session. `tap` stands before the server, and `launch` gets `upstream`."""
    project, environment = folder / "project", clean_environment(folder)
    notes = write_project(project, count)
    script = Script(tap, steps(agent, project, notes), uses_tools=agent != "aider")
    tap.faults = [script] * 10_000
    launch = [sys.executable, "-m", "leadline", "launch", agent, "--upstream", upstream, "--"]
    statuses = [
        subprocess.run(
            [*launch, *arguments(agent, turn, [*notes, "app.py"])],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        ).returncode
        for turn in range(len(TURNS))
    ]
    with Store(folder / "leadline.db") as store:
        entries = Ledger(store).latest(10_000)[0]
    counts = [entry.tokens for entry in entries if entry.tokens]
    head = max(tokens.head for tokens in counts)
    histories = [tokens.original for tokens in counts if tokens.head > head / 2]
    return {
        "exit statuses": statuses,
        "requests": len(entries),
        "errors": [entry.error for entry in entries if entry.error],
        "replies not asked for": len(script.replies),
        "system text and tools": head,
        "longest request": max(histories),
        "longest prompt": max(script.sizes),
        # The template drops a few tokens of each older turn, so a slight fall is no loss.
        "history only grew": all(after > before * 0.98 for before, after in pairwise(histories)),
        "edit made": "Hello" in (project / "app.py").read_text(),
        "fact in view before the question": FACT in script.prompts[-2],
        "fact in view with it": FACT in script.prompts[-1],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", choices=["claude", "codex", "opencode", "aider"])
    parser.add_argument("--window", type=int, default=24_576)
    parser.add_argument("--notes", type=int, default=24, help="How many files the agent reads.")
    options = parser.parse_args()
    data = Path(os.environ["LEADLINE_TEST_DATA"])
    with (
        run_toy(data, "qwen35", "Qwen3.5-4B", window=options.window) as engine,
        tapped(engine.url) as tap,
    ):
        for agent in options.agents:
            with tempfile.TemporaryDirectory() as folder:
                result = run(agent, tap, tap.url, Path(folder).resolve(), options.notes)
            print(agent, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
