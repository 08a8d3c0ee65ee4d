"""Parrots: tiny models that answer anything with one scripted reply.

A real server runs them, so its own parsers turn the script into tool calls, thinking and JSON.

    with run_parrot("llama.cpp", thinking("Hm.") + tool_call("weather", city="Oslo")) as engine: ...
    name = add_parrot(ollama, "Hello.")  # Quicker than a new Ollama.

A prompt costs a token for each byte, and one for each of `<|im_start|>` and `<|im_end|>`. The
reply comes in pieces of about four bytes, so streams split it in awkward places.
"""

import json
from contextlib import contextmanager

import gguf

from tests.support.servers import add_to_ollama, run_server
from tests.support.toy import cached, write_chain
from tests.support.vision import projector_gguf

# ChatML with tools and thinking. Each server works out its parsers from the template.
TEMPLATES = {
    "ollama": """\
{{- if .Tools }}<|im_start|>system
{{ range .Tools }}{{ json . }}
{{ end }}<|im_end|>
{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls -}}
<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>
{{- end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
""",
    "llama.cpp": r"""
{%- if tools %}
  {{- '<|im_start|>system\n' }}
  {%- for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %}
  {{- '<|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}
  {{- '<|im_start|>' + m.role + '\n' }}
  {%- if m.reasoning_content %}{{ '<think>' + m.reasoning_content + '</think>' }}{% endif %}
  {{- m.content or '' }}
  {%- for call in m.tool_calls or [] %}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ '}</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}""",
}

SPECIAL = ["<|im_start|>", "<|im_end|>"]
_PIECE_BYTES = 4


def thinking(text):
    return f"<think>{text}</think>"


def tool_call(name, /, **arguments):
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>{call}</tool_call>"


@contextmanager
def run_parrot(
    kind, reply, *, endless=False, sees=False, attention="full", arguments=(), **options
):
    """An `ollama` or a `llama.cpp` that serves a parrot. One that `sees` takes images."""
    path = parrot_gguf(reply, endless=endless, attention=attention)
    template = options.pop("template", TEMPLATES[kind])
    if sees and kind == "llama.cpp":
        arguments = ["--mmproj", str(projector_gguf(path)), *arguments]
    with run_server(kind, path, template=template, arguments=arguments, **options) as engine:
        if sees and kind == "ollama":
            add_to_ollama(engine, engine.model, path, projector_gguf(path), template=template)
        yield engine


def add_parrot(ollama, reply, *, name=None, endless=False, sees=False, attention="full", **options):
    """Import a parrot into a running Ollama and return its name. See `add_to_ollama`."""
    path = parrot_gguf(reply, endless=endless, attention=attention)
    files = [path, projector_gguf(path)] if sees else [path]
    options.setdefault("template", TEMPLATES["ollama"])
    return add_to_ollama(ollama, name or f"parrot-{path.parent.name}", *files, **options)


def parrot_gguf(reply, *, endless=False, attention="full"):
    """A model that says `reply` and stops, or says it over and over until it is stopped."""
    tokens, chain = vocabulary_for(split_reply(reply))
    types = [gguf.TokenType.CONTROL if t in SPECIAL else gguf.TokenType.NORMAL for t in tokens]
    end = tokens.index("<|im_end|>")
    chain.append(chain[0] if endless else end)
    tokenizer = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [int(kind) for kind in types],
        "tokenizer.ggml.merges": [f"{tokens[0]} {tokens[0]}"],
        "tokenizer.ggml.bos_token_id": tokens.index("<|im_start|>"),
        "tokenizer.ggml.eos_token_id": end,
        "tokenizer.ggml.add_bos_token": False,
    }
    return cached(
        "parrot",
        (tokenizer, chain, attention),
        lambda path: write_chain(path, tokenizer, chain, attention),
    )


def vocabulary_for(pieces):
    """A token for each byte and each piece, and the ids of the pieces in order."""
    letters = _byte_letters()
    spelled = ["".join(letters[byte] for byte in piece) for piece in pieces]
    # A vocabulary needs one merge. No merge leads to a piece, so no prompt can hold one.
    tokens = list(dict.fromkeys([*letters, letters[0] * 2, *SPECIAL, *spelled]))
    return tokens, [tokens.index(token) for token in spelled]


def split_reply(reply):
    """Split a reply so that no piece repeats, since a token can have only one successor."""
    pieces, piece = [], b""
    for byte in reply.encode():
        piece += bytes([byte])
        if len(piece) >= _PIECE_BYTES and piece not in pieces:
            pieces.append(piece)
            piece = b""
    while piece and pieces and (len(piece) < _PIECE_BYTES or piece in pieces):
        piece = pieces.pop() + piece
    return [*pieces, piece] if piece else pieces


def _byte_letters():
    """The character that stands for each byte in a GPT-2 vocabulary."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]
