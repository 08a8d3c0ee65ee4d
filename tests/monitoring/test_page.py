"""The live page of a real `leadline serve`, in headless Chromium."""

import signal
import socket
import time

import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.store import Store
from leadline.store.ledger import KEPT_REQUESTS, Entry, Ledger
from leadline.store.profiles import Profile, Profiles
from leadline.store.runs import Runs
from tests.monitoring.conftest import ODD_NAME, REPLY
from tests.proxy.stack import WINDOW, Stack, client, history
from tests.support.browser import open_page
from tests.support.parrot import run_parrot
from tests.support.proxy import proxy_for, serve_command


def test_the_page_follows_requests_and_leads_to_a_runs_case(server, tmp_path):
    probe = ["probe", "--upstream", server.url, "--suite", "recall", "--cases", "4"]
    CliRunner().invoke(main, [*probe, "--depths", "1000"], catch_exceptions=False)
    with Store() as store:
        Runs(store).create(ODD_NAME, "<b>suite</b>", "", b"{}")
        Ledger(store).add([Entry(id="odd", time=0, route="/", model=ODD_NAME, error="unknown")])
        about = {"digest": "", "kv_cache": "", "source": "", "applied": time.time()}
        Profiles(store).put(Profile(model=server.model, safe_tokens=1500, caps=True, **about))
    with (
        serve_command("--upstream", server.url, "--record", tmp_path) as (url, _),
        client(url) as http,
        open_page(f"{url}/leadline", width=380) as page,
    ):
        stack = Stack(http, None, server.model)
        models = page.locator("#models .row").inner_text()
        assert "window 2,048" in models and "safe depth 1,500" in models

        reply = [stack.chat(history(turns)) for turns in (2, 40)][-1]
        receipt = reply.json()["leadline"]
        row = page.locator(".request", has_text=reply.headers["X-Request-Id"])
        window = row.locator(".window").bounding_box()["width"]
        for part in ("head", "evicted"):
            drawn = row.locator(f".bar i.{part}").bounding_box()["width"] / window
            assert drawn == pytest.approx(receipt[f"{part}_tokens"] / WINDOW, rel=0.05, abs=0.02)
        card = page.locator("article", has=row)
        assert "1 compaction" in card.locator("figcaption").inner_text()
        assert card.locator(".request").count() == 2

        row.locator("summary").first.click()
        assert row.locator("h4").inner_text() == "The client sent 82 messages"
        row.locator(".run summary", has_text="evicted").first.click()
        assert "assistant" in row.locator(".run .unfolded:has(.message)").inner_text()

        row.locator(".recorded > summary").click()
        assert "Turn 1 is about" in row.locator(".sides").first.inner_text()

        place = row.bounding_box()
        stack.chat(leadline={"expect": {"contains": "Paris"}})
        resume = page.get_by_role("button", name="Resume: 1 new")
        resume.wait_for()
        assert row.locator("dl").is_visible() and row.bounding_box() == place
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        resume.click()
        flagged = page.locator(".request", has_text="reply_failed")
        flagged.click()
        assert "The reply isn't what" in flagged.locator("dl").inner_text()

        assert page.locator("#requests .name").last.text_content() == ODD_NAME
        assert page.locator("#runs .name").first.text_content() == ODD_NAME
        assert page.locator("img, b").count() == 0

        page.click("#runs a:has-text('recall')")
        page.locator("button.mark").first.click()
        assert REPLY in page.locator("dialog#case").inner_text()
        assert http.get("/leadline/runs/99").status_code == 404


def test_a_server_with_a_key_beside_one_that_hangs():
    credentials = {"username": "", "password": "sesame"}
    with (
        run_parrot("llama.cpp", REPLY, arguments=["--api-key", "sesame"]) as server,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        hung = f"http://127.0.0.1:{silent.getsockname()[1]}"
        options = ["--upstream", hung, "--upstream", server.url, "--api-key", "sesame"]
        with (
            serve_command(*options) as (url, proxy),
            client(url) as http,
            open_page(f"{url}/leadline/", errors=[], http_credentials=credentials) as page,
        ):
            assert server.model in page.locator("#models .row").inner_text()
            assert f"{hung} didn't answer" in page.locator("#server-trouble").inner_text()
            assert page.locator("#welcome").get_by_text(f"{url}/v1").is_visible()
            ready = http.get("/leadline/ready", headers={"X-Api-Key": "sesame"})
            assert (ready.status_code, len(ready.json()["warnings"])) == (200, 1)

            proxy.send_signal(signal.SIGSTOP)
            try:
                assert page.locator("#status.lost").inner_text() == "No answer"
            finally:
                proxy.send_signal(signal.SIGCONT)
            page.locator("#status.live").wait_for()

            proxy.terminate()
            proxy.wait()
            port = url.rpartition(":")[2]
            with serve_command("--upstream", hung, "--api-key", "other", "--port", port):
                page.get_by_text("Leadline wants another key").wait_for()
                assert page.locator("#status").inner_text() == "Signed out"


def test_any_request_of_a_full_ledger_is_found(server):
    def entry(number):
        fields = {"route": "/", "model": "common", "conversation": f"{number // 100:012}"}
        fields |= {
            7: {"model": "Rare:8b"},
            8: {"flags": ["server_cut"]},
            9: {"error": "upstream_error", "status": 502},
        }.get(number, {})
        return Entry(id=f"r{number:05}", time=60 * number, **fields)

    def found(count):
        page.locator("#total", has_text=count).wait_for()
        return page.locator(".request > summary code").all_inner_texts()

    def only(number):
        page.locator(".request", has_text=f"r{number:05}").wait_for()
        assert found("1 request found") == [f"r{number:05}"]
        page.click("#everything")
        found("50,000 requests")

    with Store() as store:
        Ledger(store).add([entry(number) for number in range(KEPT_REQUESTS)])
    with proxy_for(server.url) as url, open_page(f"{url}/leadline/", timezone_id="UTC") as page:
        assert found("50,000 requests")[0] == "r49999"
        page.get_by_label("Search").fill("r00003")
        assert "No map" in page.locator(".request[open] .hint").first.inner_text()
        only(3)
        page.get_by_label("Search").fill("rare")
        only(7)
        page.select_option("[name=flag]", "server_cut")
        only(8)
        page.select_option("[name=outcome]", "failed")
        only(9)
        for name in ("since", "until"):
            page.fill(f"[name={name}]", "1970-01-01T00:10")
        found("1 request found")
        only(10)

        page.click("#older")
        page.locator("article", has_text="r48499").get_by_text("all 100 requests").click()
        assert len(found("100 requests found")) == 50
        page.click("#older")
        page.get_by_text("r48400").wait_for()
