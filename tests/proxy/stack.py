"""A client, Leadline, a tap and a real server, one behind the other."""

import json
from contextlib import contextmanager

import httpx

from tests.support.proxy import proxy_for
from tests.support.tap import tapped

WINDOW = 2048
SAID = "All is well."
CHATS = ["/api/chat", "/v1/chat/completions", "/v1/messages", "/v1/responses"]


def user(text):
    return {"role": "user", "content": text}


def history(turns):
    """Each turn costs a parrot about 150 tokens."""
    messages = [{"role": "system", "content": "Be brief."}]
    for turn in range(turns):
        messages.append(user(f"Turn {turn} is about locker {turn * 7}. " + "Nothing more. " * 6))
        messages.append({"role": "assistant", "content": f"Noted {turn}."})
    return [*messages, user("Which turn was about locker 70?")]


def chat_body(route, model, messages=None, **fields):
    messages = messages or [user("Hello.")]
    if route == "/v1/messages" and messages[0]["role"] == "system":
        fields["system"], messages = messages[0]["content"], messages[1:]
    name = "input" if route == "/v1/responses" else "messages"
    return {"model": model, name: messages, "stream": False} | fields


def events(response):
    """The JSON of each event in a stream of any dialect."""
    lines = (line.removeprefix("data: ") for line in response.text.splitlines())
    return [json.loads(line) for line in lines if line.startswith("{")]


def codes(response):
    return [flag["code"] for flag in response.json().get("leadline", {}).get("flags", [])]


class Stack:
    def __init__(self, http, tap, model):
        self.http, self.tap, self.model = http, tap, model

    def chat(self, messages=None, route="/v1/chat/completions", headers=None, **fields):
        body = chat_body(route, fields.pop("model", self.model), messages, **fields)
        return self.http.post(route, json=body, headers=headers)


def client(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


@contextmanager
def stack_on(engine, model=None, **settings):
    with tapped(engine.url) as tap, proxy_for(tap.url, **settings) as url, client(url) as http:
        yield Stack(http, tap, model or engine.model)
