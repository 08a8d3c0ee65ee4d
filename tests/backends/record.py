"""Records a real server's answers, which keep the fakes and the decoders honest.

    python -m tests.backends.record URL NAME

The server has a window of 2,048 tokens and serves the parrot of `tests/support/agent.py`, if it
can parse calls and thinking.
"""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from aiohttp import web

from tests.backends.fakes import Fake
from tests.real.sdks import FUNCTION

FOLDER = Path(__file__).with_name("recorded")
RECORDED = sorted(path.stem for path in FOLDER.glob("*.json"))

_CHAT = "/v1/chat/completions"
_HELLO = {"role": "user", "content": "Hello."}
_ASK = {
    "messages": [_HELLO],
    "tools": [{"type": "function", "function": FUNCTION}],
    "temperature": 0,
    "max_tokens": 60,
}
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}
_TOO_LONG = {"messages": [{"role": "user", "content": "Far too long. " * 600}]}


def _after_thinking(name):
    turn = {"role": "assistant", "content": "Hi."} | ({name: "A long thought."} if name else {})
    return {"messages": [_HELLO, turn, _HELLO]}


QUESTIONS = {
    "version": ("/api/version", None),
    "models": ("/v1/models", None),
    "props": ("/props", None),
    "whole": (_CHAT, _ASK),
    "stream": (_CHAT, _ASK | _STREAM),
    "too long": (_CHAT, _TOO_LONG),
    "too long, streamed": (_CHAT, _TOO_LONG | _STREAM),
    "text": ("/tokenize", {"prompt": "a", "content": "a"}),
    "chat": ("/tokenize", _after_thinking(None)),
    "chat with reasoning": ("/tokenize", _after_thinking("reasoning")),
    "chat with reasoning_content": ("/tokenize", _after_thinking("reasoning_content")),
    "detokenize": ("/detokenize", {"tokens": [0]}),
    "count": ("/extras/tokenize/count", {"input": "a"}),
}


def ask_all(url):
    """The status and text of each answer, less those for routes that the server lacks."""
    answers = {}
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        model = http.get("/v1/models").json()["data"][0]["id"]
        for name, (path, body) in QUESTIONS.items():
            status, text = _ask(http, path, body and body | {"model": model})
            if status != 404:
                text = re.sub(r'"/[^"]*/([^"/]*\.gguf)"', r'"\1"', text)  # Hide local paths.
                answers[name] = {"status": status, "text": text}
    return answers


def _ask(http, path, body):
    """A stream that the server breaks off is recorded as far as it came."""
    method, text = "POST" if body else "GET", ""
    with (
        http.stream(method, path, json=body, headers={"Connection": "close"}) as got,
        suppress(httpx.RemoteProtocolError),
    ):
        for part in got.iter_text():
            text += part
    return got.status_code, text


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def replaying(name):
    """A server that gives the recorded answers. It can't count, so it has no routes for that."""
    answers = recorded(name)

    def answer(question):
        return web.Response(status=answers[question]["status"], text=answers[question]["text"])

    def chat(body):
        if len(str(body["messages"])) > len(str(_TOO_LONG)) // 2:
            return answer("too long, streamed" if body.get("stream") else "too long")
        return answer("stream" if body.get("stream") else "whole")

    told = {"version", "models", "props"} & answers.keys()
    routes = {QUESTIONS[each][0]: lambda _, each=each: answer(each) for each in told}
    model = json.loads(answers["models"]["text"])["data"][0]["id"]
    return Fake(routes=routes | {_CHAT: chat}, MODEL=model)


if __name__ == "__main__":
    address, server = sys.argv[1:]
    FOLDER.mkdir(exist_ok=True)
    text = json.dumps(ask_all(address), indent=1, ensure_ascii=False)
    (FOLDER / f"{server}.json").write_text(text + "\n", "utf-8")
