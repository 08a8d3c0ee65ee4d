"""A stand-in for a server's template and tokenizer, for what real ones don't show on demand."""

import asyncio
from uuid import uuid4

from leadline.backends.counting import Source, learn_template
from leadline.tokens.vocabulary import Vocabulary
from tests.tokens import small


class Server:
    """Adds a BOS, and keeps every reply's thinking and every call's own text."""

    window = 4096
    queues = False

    def __init__(self, pre="gpt-2", *, tokenizes=False):
        self.vocabulary, self.tokenizes = Vocabulary(small.metadata(pre)), tokenizes
        self.counted, self.rendered = [], []

    async def render(self, request):
        self.rendered.append(request)
        turns = [f"<|start|>tools\n{request.tools}<|end|>"] if request.tools else []
        for m in request.messages:
            calls = "".join(f"[{call.name}({call.arguments})]" for call in m.calls)
            thinking = f"({m.thinking})" if m.thinking else ""
            turns.append(f"<|start|>{m.role}\n{thinking}{m.text}{calls}<|end|>")
        return "".join(turns) + "<|start|>assistant\n"

    async def count_text(self, text):
        self.counted.append(text)
        return 1 + self.vocabulary.count(text)


def learn(server, metadata=None, identity=None, **source):
    """The meter for a model, which is a new one unless `identity` names it."""

    async def given():
        return metadata

    source = Source("m", identity or uuid4().hex, metadata=given, **source)
    return asyncio.run(learn_template(source, server)).meter
