"""Both ends of a dialect, with no proxy between them."""

import json

from leadline.conversation import Receipt, Reply, Sizes, ToolCall, TooLong, Usage
from leadline.dialects import DIALECTS
from leadline.dialects.body import parse

QUIET = Receipt(window=1024, budget=768, original_tokens=30, forwarded_tokens=30, exact=True)
COMPACTED = Receipt(
    compacted=True,
    window=1024,
    budget=768,
    original_tokens=5000,
    forwarded_tokens=700,
    evicted_tokens=4300,
    exact=True,
)
TOO_LONG = TooLong(Sizes(system=900, tools=300, messages=34), limit=768, window=1024)
CALL = ToolCall("weather", '{"city":"Oslo"}', "call_1")
USAGE = Usage(prompt_tokens=30, reply_tokens=7, cached_tokens=20)
PIECES = [
    Reply(thinking="H"),
    Reply(thinking="m."),
    Reply(text="Let me\n"),
    Reply(text="look 🙂"),
    Reply(calls=(CALL, ToolCall("clock", "{}", "call_2")), finish="stop"),
    Reply(usage=USAGE),
]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Today's.", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
IMAGE = "data:image/png;base64,iVBO"


def decode(route, **body):
    return DIALECTS[route].decode(parse(json.dumps({"model": "m"} | body).encode()))


def writer(request):
    return DIALECTS[request.route](request, "abc", 1_700_000_000.0)


def whole(request, pieces=PIECES, receipt=QUIET):
    return json.loads(writer(request).whole(Reply.join(pieces), receipt))


def stream(request, pieces=PIECES, receipt=QUIET, error=None):
    """The bytes of a stream with a keep-alive before each piece, ending in `error` if given."""
    dialect = writer(request)
    data = dialect.open(receipt)
    for piece in pieces:
        data += dialect.keep_alive() + dialect.piece(piece, receipt)
    return data + (dialect.fail(error) if error else dialect.close(Reply.join(pieces), receipt))


def events(data):
    """The JSON of each event of a stream, in either framing."""
    lines = [line.removeprefix(b"data: ") for line in data.split(b"\n")]
    return [json.loads(line) for line in lines if line.startswith(b"{")]


def said(request):
    return [(message.role, message.text) for message in request.messages]
