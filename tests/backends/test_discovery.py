import asyncio
from contextlib import ExitStack

import pytest
from yarl import URL

from leadline.backends import find_servers
from leadline.backends.compatible import WINDOW_FIELDS
from leadline.conversation import Unreachable
from tests.backends.fakes import SAID, Fake, FakeLmStudio, FakeVllm, serving
from tests.backends.using import on_backend, receipt, through
from tests.proxy.stack import history


async def kind(backend):
    return backend.kind


def answering(path, reply):
    return Fake(routes={path: lambda _: reply})


def test_each_kind_is_found_on_the_ports_given():
    fakes = [FakeVllm(), FakeLmStudio(), Fake(), Fake(routes={})]
    with ExitStack() as stack:
        for fake in fakes:
            stack.enter_context(serving(fake))
        found = asyncio.run(find_servers([URL(fake.url).port for fake in fakes]))
        kinds = [on_backend(fake, kind) for fake in fakes[:3]]
    assert found == [fake.url for fake in fakes[:3]]
    assert kinds == ["vLLM", "LM Studio", "OpenAI-compatible server"]


@pytest.mark.parametrize("field", WINDOW_FIELDS)
def test_any_server_that_states_its_window_is_guarded(field):
    with serving(Fake(window_field=field)) as fake, through(fake, model="sized") as stack:
        got = receipt(stack.chat(history(40)))
        assert (got["window"], got["exact"]) == (1024, False)
        assert "doesn't say what window 'unsized' has" in stack.chat(model="unsized").text


@pytest.mark.parametrize(
    ("fake", "reason"),
    [
        (answering("/api/version", {"error": "Unexpected endpoint or method."}), "Use 0.4 or"),
        (answering("/leadline/health", {"leadline": "1"}), "is Leadline itself"),
        (Fake(routes={}), "has no /v1/models"),
    ],
)
def test_what_cant_be_guarded_is_refused_with_the_reason(fake, reason):
    with serving(fake), pytest.raises(Unreachable, match=reason):
        on_backend(fake, kind)


def test_a_route_given_as_the_address_gets_a_hint():
    with serving(Fake()) as fake, pytest.raises(Unreachable, match=f"root, such as {fake.url}"):
        fake.url += "/v1/chat/completions"
        on_backend(fake, kind)


def test_a_server_that_hangs_holds_the_others_up_only_once(monkeypatch):
    class Hung(Fake):
        async def handle(self, request):
            self.calls.append(request.path)
            await asyncio.Event().wait()

    monkeypatch.setattr("leadline.guard.router.PATIENCE_SECONDS", 1)
    with serving(Hung()) as hung, serving(Fake()) as fake, through(hung, fake) as stack:
        assert SAID in stack.chat(model="sized").text
        assert stack.http.get("/v1/models").status_code == 200
        assert f"{hung.url} doesn't answer" in stack.chat(model="other").text
        assert len(hung.calls) == 1


def test_exclusive_use_moves_between_vllm_and_lm_studio():
    with (
        serving(FakeVllm(dev_mode=True)) as vllm,
        serving(FakeLmStudio(MODEL="local/other")) as studio,
        through(vllm, studio, exclusive=True) as stack,
    ):
        for _ in range(2):
            assert SAID in stack.chat(model=studio.MODEL).text
            assert (vllm.asleep, list(studio.loaded)) == (True, [studio.MODEL])
            assert SAID in stack.chat(model=vllm.MODEL).text
            assert (vllm.asleep, list(studio.loaded)) == (False, [])
