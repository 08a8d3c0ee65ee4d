import pytest

from leadline.store import Store
from leadline.store.profiles import Profile, Profiles, choose


def profile(safe=4000, digest="d1", kv_cache="f16", caps=True, model="qwen"):
    return Profile(
        model=model,
        digest=digest,
        kv_cache=kv_cache,
        safe_tokens=safe,
        caps=caps,
        source="run 1",
        applied=1,
    )


@pytest.fixture
def profiles(tmp_path):
    with Store(tmp_path / "s.db") as store:
        yield Profiles(store)


def test_a_profile_applied_elsewhere_is_seen_at_once(profiles, tmp_path):
    assert profiles.named("qwen") == []
    with Store(tmp_path / "s.db") as other:
        Profiles(other).put(profile(model="Qwen:latest"))
    assert profiles.named("qwen") == profiles.named("qwen:latest") == [profile()]


def test_a_profile_replaces_only_those_it_overlaps(profiles):
    for one in (profile(1), profile(2), profile(3, kv_cache="q8_0"), profile(4, digest="d2")):
        profiles.put(one)
    assert sorted(found.safe_tokens for found in profiles.all()) == [2, 3, 4]
    profiles.put(profile(5, digest="", kv_cache=""))
    assert [found.safe_tokens for found in profiles.all()] == [5]
    assert profiles.remove("qwen:latest") == 1
    assert profiles.all() == []


@pytest.mark.parametrize(
    ("digest", "kv_cache", "words"), [("d2", "f16", "has changed"), ("d1", "q4_0", "now uses q4_0")]
)
def test_a_stale_profile_is_ignored_with_a_notice(digest, kv_cache, words):
    found, notice = choose([profile()], digest, kv_cache)
    assert found is None
    assert words in notice


def test_the_lowest_cap_holds_when_the_cache_type_is_unknown():
    stored = [profile(8000), profile(2000, kv_cache="q4_0"), profile(9, "d1", "q8_0", caps=False)]
    assert choose(stored, "d1", None)[0].limit == 2000
    assert choose(stored, "d1", "f16")[0].limit == 8000
    assert choose(stored, "d1", "q8_0")[0].limit is None
    assert choose([], "d1", None) == (None, "")
