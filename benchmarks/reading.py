"""Does "list every item" over a document eight windows long find the items? It needs a real model.

    python -m benchmarks.reading --upstream URL [--other COMMAND]

The yardstick is what the same model finds when it is given the document a part at a time.
"""

import argparse
import json
import re

from benchmarks.rig import LEADLINE, run_proxy
from benchmarks.standin import Json, exchange
from benchmarks.texts import Writer, say
from benchmarks.timing import CHAT

INSTRUCTION = "List every order number in this text."

_WINDOWS = 8
_ITEMS_A_WINDOW = 6
_BLOCKS_A_PART = 2
"""A block has one item, so the yardstick's parts are a third of a window each."""
_WORDINGS = (
    "Order {} was shipped on time.",
    "The customer asked about order {}.",
    "A refund was issued for order {}.",
)


def document(upstream: str, window: int, seed: int) -> tuple[list[str], set[str], int]:
    """The blocks of the text, its items and its tokens."""

    def count(text: str) -> int:
        return len(_post(upstream, "/tokenize", {"content": text})["tokens"])

    writer = Writer("prose", f"reading {seed}", count)
    random = writer.random
    items = [f"K{n}" for n in random.sample(range(1000, 10_000), _WINDOWS * _ITEMS_A_WINDOW)]
    blocks = []
    for item in items:
        sentences: list[str] = []
        while count(" ".join(sentences)) < window // _ITEMS_A_WINDOW - 25:
            sentences += re.split(r"(?<=\.) ", writer.text(1))[:1]
        place = random.randrange(len(sentences) + 1)
        sentences.insert(place, random.choice(_WORDINGS).format(item))
        blocks.append(" ".join(sentences))
    return blocks, set(items), count("\n\n".join(blocks))


def ask(url: str, blocks: list[str], max_tokens: int) -> Json:
    messages = [say("user", "\n\n".join([*blocks, INSTRUCTION]))]
    body = {"model": "", "messages": messages, "temperature": 0, "max_tokens": max_tokens}
    return _post(url, CHAT, body)


def score(replies: list[Json], items: set[str], tokens: int) -> Json:
    text = "\n".join(reply["choices"][0]["message"]["content"] for reply in replies)
    named = set(re.findall(r"K\d{4}", text))
    usages = [reply["usage"] for reply in replies]
    sent = sum(usage["prompt_tokens"] for usage in usages)
    cached = sum(u.get("prompt_tokens_details", {}).get("cached_tokens", 0) for u in usages)
    return {
        "found": len(named & items),
        "sent / document": round(sent / tokens, 2),
        "evaluated / document": round((sent - cached) / tokens, 2),
    }


def _post(url: str, route: str, body: Json) -> Json:
    status, reply = exchange(url, route, json.dumps(body).encode())
    if status != 200:
        raise SystemExit(f"{url}{route} gave {status}: {reply.decode()}")
    return dict(json.loads(reply))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", required=True, help="A llama-server with a real model.")
    parser.add_argument("--other", help="Another proxy's command, with {upstream} and {port}.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    upstream = options.upstream
    window = json.loads(exchange(upstream, "/props")[1])["default_generation_settings"]["n_ctx"]
    blocks, items, tokens = document(upstream, window, options.seed)
    print(f"{len(items)} items in {tokens} tokens, and a window of {window}")
    starts = range(0, len(blocks), _BLOCKS_A_PART)
    alone = [ask(upstream, blocks[at : at + _BLOCKS_A_PART], window // 8) for at in starts]
    print("a part at a time", score(alone, items, tokens), flush=True)
    for name, command in (("Leadline", LEADLINE), ("the other", options.other)):
        if command:
            with run_proxy(command, upstream, window) as url:
                print(name, score([ask(url, blocks, window)], items, tokens), flush=True)


if __name__ == "__main__":
    main()
