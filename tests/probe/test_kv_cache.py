from leadline.probe.kv_cache import ignored_setting, with_allocation
from leadline.probe.records import Subject

ASKED = Subject(model="m", digest="", server="Ollama", upstream="", window=1, kv_cache_asked="q8_0")
LOAD = """msg=load request="{{Operation:commit KvSize:1024 KvCacheType:{} NumThreads:1}}"
msg="kv cache" device=CUDA0 size="{} MiB"
msg="kv cache" device=CPU size="1.0 MiB"
msg="total memory" size="2.0 GiB"
"""


def test_the_last_load_counts_and_an_ignored_type_is_told():
    found = with_allocation(ASKED, LOAD.format("q8_0", 11) + LOAD.format("", 22))
    assert (found.kv_cache, found.kv_bytes, found.memory_bytes) == ("f16", 23 * 2**20, 2**31)
    assert "ignored the q8_0 KV cache: this run used f16" in ignored_setting(found)
    assert ignored_setting(with_allocation(ASKED, LOAD.format("q8_0", 11))) == ""
    assert "doesn't show" in ignored_setting(with_allocation(ASKED, ""))
