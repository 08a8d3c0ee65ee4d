import random
import shutil

import pytest

from leadline.doctor import capacity, gpus
from leadline.doctor.attention import CACHE_TYPES, KNOWN, Attention
from tests.doctor.run import leadline, report_of
from tests.doctor.skeletons import SKELETONS, metadata, write_skeleton

GIB = 1 << 30


@pytest.fixture
def path(tmp_path):
    return write_skeleton(tmp_path, "llama")


def test_each_known_architecture_is_checked_against_a_real_server():
    assert KNOWN - SKELETONS.keys() == {"gptoss"}  # Ollama's name for gpt-oss.


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("olmoe", ["multi-head"]),
        ("llama with a window", ["grouped-query"]),
        ("gemma4", ["grouped-query", "sliding-window"]),
        ("qwen35", ["grouped-query", "hybrid"]),
        ("kimi-linear", ["latent", "hybrid"]),
        ("mamba", ["recurrent"]),
    ],
)
def test_kinds_of_attention(name, kinds):
    assert Attention(metadata(name)).kinds == kinds


@pytest.mark.parametrize("name", ["llama", "gemma3", "qwen35", "deepseek2"])
@pytest.mark.parametrize("cache_type", CACHE_TYPES)
def test_the_tokens_that_fit_are_the_most_that_do(name, cache_type):
    attention = Attention(metadata(name))
    for room in (2 << 20, 77 << 20, 5 * GIB):
        tokens = attention.tokens_within(cache_type, room)
        fits, over = (attention.cache_bytes(cache_type, n) for n in (tokens, tokens + 1))
        assert fits <= room - attention.state_bytes < over


def test_a_recurrent_model_has_no_limit_once_its_state_fits():
    attention = Attention(metadata("mamba"))
    assert attention.tokens_within("f16", attention.state_bytes) is None
    assert attention.tokens_within("f16", attention.state_bytes - 1) == 0


def test_odd_keys_give_sizes_or_a_value_error():
    rng, refused = random.Random(0), 0
    for _ in range(2000):
        keys = metadata(rng.choice(list(SKELETONS)))
        keys[rng.choice(list(keys))] = rng.choice([0, 1, -1, 2**40, "x", [], [1], None, 0.5])
        try:
            attention = Attention(keys)
        except ValueError:
            refused += 1
            continue
        assert attention.kinds and attention.cache_bytes("f16", 4096) >= 0
    assert 200 < refused < 1800


@pytest.mark.parametrize("size", ["2GB", "2 gib", "2", "2048M", "2.0G", f"{2 * GIB}B"])
def test_memory_as_people_write_it(path, size):
    report = report_of("capacity", path, "--memory", size, "--headroom", "0")
    assert report["memory_bytes"] == 2 * GIB
    assert report["weights_bytes"] == path.stat().st_size
    cache = report["caches"]["f16"]
    assert cache["token_bytes"] == 12 * 2 * (32 + 32) * 2
    room = (2 * GIB - report["weights_bytes"]) / cache["token_bytes"]
    assert room - 256 < cache["fits_tokens"] <= room


@pytest.mark.parametrize("size", ["lots", "-1GB", "0", "24000", "1,5GB"])
def test_an_unclear_size_is_refused(path, size):
    assert leadline("capacity", path, "--memory", size).exit_code == 2


def test_weights_that_do_not_fit(path):
    report = report_of("capacity", path, "--memory", "1MB")
    assert report["caches"]["q4_0"]["fits_tokens"] == 0
    assert "don't fit" in report["notes"][0]


def test_an_unknown_architecture_is_said_to_be(path):
    path.write_bytes(path.read_bytes().replace(b"llama", b"[b]\x1bx"))
    assert report_of("capacity", path)["known"] is False
    shown = leadline("capacity", path).stdout
    assert "doesn't know the architecture" in shown and "[b]\\x1bx" in shown


def test_any_shard_of_a_split_file_gives_the_whole(path):
    first, second = (path.with_name(f"m-0000{n}-of-00002.gguf") for n in (1, 2))
    shutil.copy(path, first)
    assert "m-00002-of-00002.gguf can't be read" in leadline("capacity", first).stderr
    second.write_bytes(bytes(1000))
    assert report_of("capacity", second)["weights_bytes"] == path.stat().st_size + 1000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"<html>", "not a GGUF file"),
        (lambda data: data[:300], "runs past"),
        (lambda data: data.replace(b"block_count", b"block_xxxxx"), "a language model"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(path, change, cause):
    path.write_bytes(change(path.read_bytes()))
    result = leadline("capacity", path)
    assert result.exit_code == 1 and cause in result.stderr


def test_memory_is_the_gpus_or_else_ram(path, tmp_path, monkeypatch):
    table = "NVIDIA GeForce RTX 4090, 24564, 512\nNVIDIA GB10, [N/A], [N/A]\n"
    monkeypatch.setattr(gpus, "output_of", lambda *_: table)
    monkeypatch.setattr(gpus, "_apple", list)
    monkeypatch.setattr(gpus, "DRM", tmp_path)
    for card, total in (("card0", GIB // 2), ("card1", 16 * GIB)):
        (device := tmp_path / card / "device").mkdir(parents=True)
        (device / "mem_info_vram_total").write_text(f"{total}\n")
        (device / "mem_info_vram_used").write_text("4096\n")
    report = report_of("capacity", path)
    assert report["memory_source"] == "NVIDIA GeForce RTX 4090 + AMD card1"
    assert report["memory_bytes"] == (24564 << 20) + 16 * GIB
    monkeypatch.setattr(capacity, "find_gpus", list)
    assert report_of("capacity", path)["memory_source"] == "RAM"
