"""Capacity's sizes beside those that a real llama-server logs."""

import asyncio
import re

import pytest

from leadline.backends import connect
from leadline.conversation import Request
from leadline.doctor.attention import CACHE_TYPES
from leadline.engine import DEFAULT_MODEL, EngineError, fetch_model
from leadline.store import Store
from leadline.store.ledger import Entry, Ledger, Tokens
from leadline.store.profiles import Profile, Profiles
from tests.doctor.run import leadline, report_of
from tests.doctor.skeletons import SKELETONS, write_skeleton
from tests.support.servers import run_server

MIB = 1 << 20
EACH_TYPE = ("qwen3", "gemma4", "qwen35", "deepseek2")
WINDOW = 20_000


def logged(path, cache_type, window):
    """MiB of keys and values, and of recurrent state."""
    arguments = ["--verbosity", "4", "--no-warmup", "--fit", "off"]
    options = {"window": window, "kv_cache": cache_type, "arguments": arguments}
    with run_server("llama.cpp", path, **options) as engine:
        log = engine.log_path.read_text("utf-8", errors="replace")
    return [
        sum(map(float, re.findall(rf"{part}: size = +([\d.]+) MiB", log)))
        for part in ("llama_kv_cache", "llama_memory_recurrent")
    ]


@pytest.mark.parametrize(
    ("name", "cache_type"),
    [
        (name, kind)
        for name in SKELETONS
        for kind in CACHE_TYPES
        if kind == "f16" or name in EACH_TYPE
    ],
)
def test_each_architecture(tmp_path, name, cache_type):
    path = write_skeleton(tmp_path, name)
    report = report_of("capacity", path, "--tokens", WINDOW)
    ours = [report["caches"][cache_type]["kv_bytes"] / MIB, report["state_bytes"] / MIB]
    assert report["known"] and sum(ours) > 0
    try:
        theirs = logged(path, cache_type, WINDOW)
    except EngineError as error:
        if "unknown model architecture" in str(error):
            pytest.skip("This build lacks the architecture. LEADLINE_LLAMA_SERVER names another.")
        raise
    assert ours == pytest.approx(theirs, abs=0.011)


@pytest.mark.parametrize("cache_type", CACHE_TYPES)
def test_a_real_model(cache_type):
    path = fetch_model(DEFAULT_MODEL)
    cache = report_of("capacity", path, "--tokens", 4096)["caches"][cache_type]
    assert cache["kv_bytes"] / MIB == pytest.approx(logged(path, cache_type, 4096)[0], abs=0.011)
    assert cache["kv_bytes"] == cache["token_bytes"] * 4096


def test_a_window_shorter_than_the_sliding_one(tmp_path):
    path = write_skeleton(tmp_path, "gemma3")
    ours = report_of("capacity", path, "--tokens", 700)["caches"]["f16"]["kv_bytes"] / MIB
    assert ours == pytest.approx(logged(path, "f16", 700)[0], abs=0.011)


def test_a_cache_type_called_unusable_is_refused_by_the_server(tmp_path):
    path = write_skeleton(
        tmp_path, "llama", {"attention.head_count": 8, "attention.head_count_kv": 4}
    )
    assert report_of("capacity", path)["caches"]["q8_0"] is None
    assert logged(path, "f16", 256)[0] > 0
    with pytest.raises(EngineError):
        logged(path, "q8_0", 256)


@pytest.mark.parametrize("kind", ["ollama", "llama_server"])
def test_a_served_model_with_its_profile_and_its_peak(request, kind):
    engine = request.getfixturevalue(kind)
    command = ("capacity", "--upstream", engine.url, "--model", engine.model, "--memory", "1GB")

    async def digest():
        async with connect(engine.url) as backend:
            return (await backend.model(Request(model=engine.model))).digest

    fields = {"model": engine.model, "kv_cache": "", "caps": True, "source": "", "applied": 0}
    with Store() as store:
        profile = Profile(digest=asyncio.run(digest()), safe_tokens=768, **fields)
        Profiles(store).put(profile)
        sizes = Tokens(window=1024, budget=768, original=5000, forwarded=700)
        Ledger(store).add([Entry(id="a", time=0, route="", model=engine.model, tokens=sizes)])
        report = report_of(*command)
        depths = [report[f"{name}_tokens"] for name in ("trained", "allocated", "safe", "peak")]
        assert depths == [8192, 1024, 768, 5000]
        assert report["caches"]["f16"]["kv_bytes"] == 22.5 * MIB
        assert 30_000 < report["caches"]["f16"]["fits_tokens"] < 40_000
        assert re.search(
            r"Measured safe +768.*Peak requested +5,000", leadline(*command).stdout, re.S
        )

        Profiles(store).remove(engine.model)
        Profiles(store).put(Profile(digest="other weights", safe_tokens=768, **fields))
        report = report_of(*command)
        assert report["safe_tokens"] is None and "model has changed" in report["notes"][0]
