"""What a model keeps in memory for its context, worked out from its GGUF keys.

The sizes are those that llama.cpp allocates for one sequence with flash attention. A file doesn't
say everything: which layers slide or recur is often fixed by the architecture's name.
"""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

CACHE_TYPES = {"f16": 64, "q8_0": 34, "q4_0": 18}
"""Bytes for each block of 32 numbers."""
BATCH = 512
"""Tokens evaluated at once. A sliding layer keeps this many beyond its window."""
_BLOCK = 32
_CELL_STEP = 256
_MOST_TOKENS = 1 << 32

_PLAIN = """arcee bailingmoe2 chatglm command-r dbrx ernie4_5 ernie4_5-moe exaone falcon gemma glm4
    glm4moe granite granitemoe hunyuan-dense hunyuan-moe internlm2 llama minimax-m2 mistral3
    nemotron olmoe phi2 phi3 qwen2 qwen2moe qwen2vl qwen3 qwen3moe qwen3vl qwen3vlmoe seed_oss
    smollm3 stablelm starcoder2"""
"""Every layer keeps every token, even where the file names a sliding window."""
_SLIDING = {
    "afmoe": 4,
    "cohere2": 4,
    "cohere2moe": 4,
    "exaone-moe": 4,
    "exaone4": 4,
    "gemma2": 2,
    "gemma3": 6,
    "gemma3n": 5,
    "gemma4": 6,
    "gpt-oss": 2,
    "gptoss": 2,
    "llama4": 4,
    "olmo2": 4,
    **dict.fromkeys(("granite_swa", "lfm3", "mimo2", "step35"), 1),  # Their files list the layers.
}
"""One layer in so many keeps every token, unless the file gives another pattern. It is the last of
each group, and in `cohere2moe` the first."""
_LATENT = ("deepseek2", "glm5-next", "kimi-linear", "mistral4")
_LINEAR = ("qwen35", "qwen35moe", "qwen3next")
_LIQUID = ("lfm2", "lfm2moe")
_NEMOTRON = ("nemotron_h", "nemotron_h_moe")
_MAMBA = ("falcon-h1", "granitehybrid", "jamba", "mamba", "mamba2", "plamo2", *_NEMOTRON)
KNOWN = frozenset((*_PLAIN.split(), *_SLIDING, *_LATENT, *_LINEAR, *_LIQUID, *_MAMBA))

_Size = Annotated[int, Meta(ge=0, le=1 << 32)]


class _Keys(Struct, rename=lambda name: name.replace("__", ".")):
    block_count: Annotated[int, Meta(ge=1, le=4096)]
    embedding_length: _Size
    context_length: _Size = 0
    feed_forward_length: _Size | list[_Size] = 0
    nextn_predict_layers: _Size = 0
    full_attention_interval: Annotated[int, Meta(ge=1)] = 4
    attention__head_count: _Size | list[_Size] = 0
    attention__head_count_kv: _Size | list[_Size] | None = None
    attention__key_length: _Size = 0
    attention__value_length: _Size = 0
    attention__key_length_swa: _Size = 0
    attention__value_length_swa: _Size = 0
    attention__key_length_mla: _Size = 0
    attention__sliding_window: _Size | None = None
    attention__sliding_window_pattern: _Size | list[bool | int] | None = None
    attention__shared_kv_layers: _Size = 0
    attention__indexer__key_length: _Size = 0
    attention__indexer__types: _Size | list[bool | int] = 1
    ssm__conv_kernel: _Size = 1
    ssm__inner_size: _Size = 0
    ssm__state_size: _Size = 0
    ssm__group_count: _Size = 0
    shortconv__l_cache: _Size = 0
    kda__head_dim: _Size = 0


class Layer(Struct, frozen=True):
    """A layer that keeps keys and values."""

    heads: int
    key: int
    value: int
    """Numbers for each head and token. Latent attention keeps no values."""
    window: int | None

    def token_bytes(self, cache_type: str) -> int:
        return self.heads * (self.key + self.value) * CACHE_TYPES[cache_type] // _BLOCK


class Attention:
    """Raises ValueError for keys that describe no language model."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self.architecture = name = str(metadata.get("general.architecture"))
        self.known = name in KNOWN
        own = {key.removeprefix(f"{name}."): v for key, v in metadata.items() if v is not None}
        try:
            self._keys = keys = msgspec.convert(own, _Keys)
        except msgspec.ValidationError as error:
            raise ValueError(f"its {name} keys don't describe a language model: {error}") from None
        self.width, self.depth = keys.embedding_length, keys.block_count
        self.trained_window = keys.context_length or None
        # Layers that only draft tokens, or that read an earlier layer's cache, come last.
        shared = keys.attention__shared_kv_layers
        layers = range(20 if name == "gemma3n" else self.depth - keys.nextn_predict_layers - shared)
        self.layers = [self._layer(index) for index in layers if self._attends(index)]
        if name == "glm5-next":  # It also keeps an index of the tokens, of three keys each.
            lookup = Layer(1, 3 * keys.attention__indexer__key_length, 0, None)
            indexed = (n for n in layers if _at(keys.attention__indexer__types, n))
            self.layers += [lookup for n in indexed if self._attends(n)]
        self.state_bytes = sum(map(self._recurs, layers)) * self._state() * 4
        """The recurrent layers' memory, in 32-bit floats whatever the cache type and context."""

    @property
    def kinds(self) -> list[str]:
        heads = self._keys.attention__head_count
        most_heads = max(heads, default=0) if isinstance(heads, list) else heads
        kinds = {
            "grouped-query": any(a.heads < most_heads and a.value for a in self.layers),
            "sliding-window": any(layer.window for layer in self.layers),
            "latent": any(not layer.value for layer in self.layers),
            "hybrid" if self.layers else "recurrent": self.state_bytes > 0,
        }
        return [kind for kind, present in kinds.items() if present] or ["multi-head"]

    def takes(self, cache_type: str) -> bool:
        """llama.cpp quantises only heads that are a whole number of blocks."""
        return cache_type == "f16" or not any(
            layer.key % _BLOCK or layer.value % _BLOCK for layer in self.layers
        )

    def token_bytes(self, cache_type: str) -> int:
        """What each further token costs, once the sliding layers are full."""
        return sum(layer.token_bytes(cache_type) for layer in self.layers if not layer.window)

    def cache_bytes(self, cache_type: str, tokens: int) -> int:
        """Keys and values for a window of `tokens`, without the recurrent state."""
        return sum(
            layer.token_bytes(cache_type)
            * _cells(min(tokens, layer.window + BATCH) if layer.window else tokens)
            for layer in self.layers
        )

    def tokens_within(self, cache_type: str, room: int) -> int | None:
        """The largest window whose cache and state fit `room` bytes. None if any window does."""
        windows = range(_CELL_STEP, _MOST_TOKENS, _CELL_STEP)
        fitting = bisect_right(
            windows, room - self.state_bytes, key=lambda n: self.cache_bytes(cache_type, n)
        )
        return None if fitting == len(windows) else fitting * _CELL_STEP

    def _attends(self, index: int) -> bool:
        if self.architecture in _LINEAR and (index + 1) % self._keys.full_attention_interval:
            return False
        return self._kv_heads(index) > 0

    def _recurs(self, index: int) -> bool:
        if self.architecture in _NEMOTRON and _at(self._keys.feed_forward_length, index):
            return False
        return self.architecture == "falcon-h1" or not self._attends(index)

    def _kv_heads(self, index: int) -> int:
        heads = self._keys.attention__head_count_kv
        return _at(self._keys.attention__head_count if heads is None else heads, index)

    def _layer(self, index: int) -> Layer:
        keys, window = self._keys, self._window(index)
        usual = self.width // max(_at(keys.attention__head_count, index), 1)
        key = (window and keys.attention__key_length_swa) or keys.attention__key_length or usual
        value = (window and keys.attention__value_length_swa) or keys.attention__value_length
        latent = self.architecture in _LATENT and keys.attention__key_length_mla
        return Layer(self._kv_heads(index), key, 0 if latent else value or usual, window)

    def _window(self, index: int) -> int | None:
        name, window = self.architecture, self._keys.attention__sliding_window
        if name in _LIQUID:
            return window or None
        if name not in _SLIDING or (name == "exaone4" and self.depth != 64):
            return None
        if name == "llama4" and window != 0:
            window = 8192
        pattern = self._keys.attention__sliding_window_pattern
        if isinstance(pattern, list):
            slides = bool(_at(pattern, index))
        else:
            place = index if name == "cohere2moe" else index + 1
            slides = place % (pattern or _SLIDING[name]) > 0
        return window if window and slides else None

    def _state(self) -> int:
        keys = self._keys
        if keys.shortconv__l_cache:
            return self.width * (keys.shortconv__l_cache - 1)
        if size := keys.kda__head_dim:
            inner = size * _at(keys.attention__head_count, 0)
            return inner * (3 * (keys.ssm__conv_kernel - 1) + size)
        convolved = keys.ssm__inner_size + 2 * keys.ssm__group_count * keys.ssm__state_size
        return (keys.ssm__conv_kernel - 1) * convolved + keys.ssm__inner_size * keys.ssm__state_size


def _cells(tokens: int) -> int:
    return -(-tokens // _CELL_STEP) * _CELL_STEP


def _at(values: int | list[int], index: int) -> int:
    """A key that holds one value for all layers, or one for each."""
    if not isinstance(values, list):
        return values
    if index >= len(values):
        raise ValueError(f"one of its lists has {len(values)} layers, fewer than the model")
    return values[index]
