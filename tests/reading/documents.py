"""Small documents, and a simulated model that shows what it was given."""

import json
import re
from contextlib import contextmanager
from random import Random

from aiohttp import web

from tests.proxy.stack import chat_body, client
from tests.support.proxy import proxy_for
from tests.support.simulated import simulate

TOPICS = ["Scope", "Rent", "Repairs", "Patents", "Keys", "Noise", "Pets", "Parking", "Ending"]
_WHO = ["The tenant", "The owner", "An agent", "A guest", "The council"]
_DOES = ["must report", "may inspect", "shall keep", "will not move", "should insure"]
_WHAT = ["the garden", "every window", "the shared stairs", "all furniture", "the main door"]


def lease(paragraphs=4):
    """Nine numbered sections, of about 80 tokens for each paragraph."""
    random, blocks = Random(0), []
    for number, topic in enumerate(TOPICS, 1):
        blocks.append(f"{number}. {topic}")
        for letter in "abcdefghij"[:paragraphs]:
            rules = (" ".join(map(random.choice, (_WHO, _DOES, _WHAT))) + "." for _ in range(8))
            blocks.append(f"Rule R{number}{letter} is about {topic.lower()}. {' '.join(rules)}")
    blocks[len(blocks) // 2] += " The boiler warranty lasts eleven years."
    return "\n\n".join(blocks)


def part_of(ask):
    """The part that a call was given, or None for a call that merges."""
    found = re.search(r"<(document_*)>\n(.*)\n</\1>", ask.question, re.DOTALL)
    return found and found[2]


def rules_in(ask):
    return " ".join(re.findall(r"R\d[a-j]", ask.question)) or "NONE"


def _streaming(model):
    def answer(ask):
        text = model(ask)
        if not (ask.body.get("stream") and isinstance(text, str)):
            return text
        pieces = [{"role": "assistant"}, *({"content": t} for t in re.findall("(?s).{1,40}", text))]
        chunks = [{"id": "own", "choices": [{"index": 0, "delta": delta}]} for delta in pieces]
        usage = {"prompt_tokens": ask.tokens, "completion_tokens": len(pieces)}
        ending = {"index": 0, "delta": {}, "finish_reason": ask.finish}
        chunks.append({"id": "own", "choices": [ending], "usage": usage})
        extra = {"object": "chat.completion.chunk", "created": 1, "model": "sim"}
        return web.Response(text="".join(f"data: {json.dumps(c | extra)}\n\n" for c in chunks))

    return answer


class Desk:
    """A proxy in front of a simulated model with a window of 1,024."""

    def __init__(self, url, http, server):
        self.url, self.http, self.server, self.asks = url, http, server, server.asks

    def use(self, model):
        self.server.model = _streaming(model)
        self.asks.clear()

    def chat(self, messages, route="/v1/chat/completions", **fields):
        return self.http.post(route, json=chat_body(route, "sim", messages, **fields))


@contextmanager
def desk_with(**settings):
    with (
        simulate(_streaming(rules_in), window=1024) as server,
        proxy_for(server.url, **settings) as url,
        client(url) as http,
    ):
        yield Desk(url, http, server)
