"""Callers with different keys share a proxy, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

from tests.proxy.stack import history, stack_on


def test_each_callers_text_goes_upstream_only_under_its_own_key(parrot_llama):
    def talk(name):
        messages = [m | {"content": f"{name} {m['content']}"} for m in history(20)]
        tools = [{"type": "function", "function": {"name": name, "parameters": {}}}]
        response = stack.chat(messages, headers={"Authorization": f"Bearer {name}"}, tools=tools)
        return response.json()["leadline"]["compacted"]

    names = ["heron", "plover"]
    with stack_on(parrot_llama, summarize="parrot") as stack, ThreadPoolExecutor(2) as threads:
        assert all(threads.map(talk, names * 2))
    seen = {
        (name, headers.get("Authorization"))
        for _, headers, data in stack.tap.requests
        for name in names
        if name.encode() in data
    }
    assert seen == {(name, f"Bearer {name}") for name in names}
    assert any(b"Summarise" in data for _, _, data in stack.tap.requests)
