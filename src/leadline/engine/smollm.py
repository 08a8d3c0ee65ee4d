"""The models that Leadline can fetch: SmolLM2, by Hugging Face, under Apache-2.0."""

import shutil
import struct
from pathlib import Path
from typing import Any

from leadline.engine.base import EngineError, Launch, Progress, no_progress
from leadline.engine.cache import cache_folder, make_once
from leadline.engine.ollama import import_model, run_ollama, weights_path

DEFAULT_MODEL = "SmolLM2-135M-Instruct"
MODELS = (DEFAULT_MODEL, "SmolLM2-360M-Instruct", "SmolLM2-1.7B-Instruct")

_FILES = (
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)

# ChatML with tools, in each server's template language. Under the models' own templates Ollama
# refuses a request with tools, and llama-server leaves them out of the prompt.
TEMPLATES = {
    "ollama": """\
{{- if .Tools }}<|im_start|>system
Tools:
{{ range .Tools }}{{ json . }}
{{ end }}Call as <tool_call>{"name": NAME, "arguments": ARGS}</tool_call><|im_end|>
{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls -}}
<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>
{{- end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
""",
    "llama.cpp": r"""
{%- if tools %}
  {{- '<|im_start|>system\nTools:\n' }}
  {%- for tool in tools %}{{ tool | tojson }}{{ '\n' }}{% endfor %}
  {{- 'Call as <tool_call>{"name": NAME, "arguments": ARGS}</tool_call><|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' + (message.content or '') }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ '}</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}""",
}


def known_model(name: str) -> str | None:
    """The entry of `MODELS` that `name` means. Case, publisher and `-Instruct` are optional."""
    wanted = name.lower().removeprefix("huggingfacetb/").removesuffix("-instruct")
    return next((model for model in MODELS if model.lower() == f"{wanted}-instruct"), None)


def fetch_model(name: str = DEFAULT_MODEL, progress: Progress = no_progress) -> Path:
    """The 8-bit GGUF of one of `MODELS`. The first call downloads it and has Ollama convert it."""

    def convert(draft: Path) -> None:
        with run_ollama(Launch(isolated=True, progress=_fetches_only(progress))) as converter:
            folder = cache_folder("downloads") / name
            files = _download(name, folder, progress)
            progress(f"Converting {name} to GGUF", 0, None)
            import_model(converter, "converted", files, quantize="q8_0")
            _copy_with_true_split(weights_path(converter, "converted"), draft)
        shutil.rmtree(folder)

    return make_once(cache_folder("models") / f"{name}-q8_0.gguf", convert, progress)


def _copy_with_true_split(source: Path, target: Path) -> None:
    """Ollama names SmolLM2's way of splitting text `default`, under which servers would feed the
    model other tokens than it was trained on, around every apostrophe and quotation mark."""

    def entry(key: str, value: str) -> bytes:
        layout = f"<Q{len(key)}sIQ{len(value)}s"  # Type 8 is a string.
        return struct.pack(layout, len(key), key.encode(), 8, len(value), value.encode())

    wrong = entry("tokenizer.ggml.pre", "default")
    # With the second entry the header grows by 32 bytes, so the weights stay aligned.
    right = entry("tokenizer.ggml.pre", "smollm") + entry("general.tag", "q8")
    with source.open("rb") as old, target.open("wb") as new:
        head = old.read(2**24)
        if wrong in head:
            entries = struct.pack("<Q", struct.unpack_from("<Q", head, 16)[0] + 1)
            head = head[:16] + entries + head[24:].replace(wrong, right, 1)
        new.write(head)
        shutil.copyfileobj(old, new)


def _fetches_only(progress: Progress) -> Progress:
    def report(label: str, done: int, total: int | None) -> None:
        if not label.startswith("Starting"):
            progress(label, done, total)

    return report


def _download(name: str, folder: Path, progress: Progress) -> list[Path]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    label = f"Fetching {name}"

    class Bar(tqdm):
        """Reports the weights' download and draws nothing."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += int(n or 0)
            if file.endswith(".safetensors"):
                progress(label, self.n, self.total)

        def update_transfer(self, n: float | None = 1) -> None:
            """Having this method spares us a second bar, for bytes on the wire."""

    progress(label, 0, None)
    try:
        for file in _FILES:
            hf_hub_download(
                f"HuggingFaceTB/{name}", file, local_dir=folder, token=False, tqdm_class=Bar
            )
    except Exception as error:  # The hub's, its HTTP client's and its Rust downloader's.
        raise EngineError(
            f"Couldn't fetch {name} from huggingface.co: {error.__cause__ or error}\n"
            "Check the network and run the command again, or name a GGUF file of your own."
        ) from error
    return [folder / file for file in _FILES]
