"""The live page of a real `leadline serve`, in headless Chromium."""

import time

import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.store import Store
from leadline.store.ledger import Entry, Ledger
from leadline.store.profiles import Profile, Profiles
from leadline.store.runs import Runs
from tests.monitoring.conftest import ODD_NAME, REPLY
from tests.proxy.stack import WINDOW, Stack, client, history
from tests.support.browser import open_page
from tests.support.proxy import serve_command


def test_the_page_follows_requests_and_leads_to_a_runs_case(server):
    probe = ["probe", "--upstream", server.url, "--suite", "recall", "--cases", "4"]
    CliRunner().invoke(main, [*probe, "--depths", "1000"], catch_exceptions=False)
    with Store() as store:
        Runs(store).create(ODD_NAME, "<b>suite</b>", "", b"{}")
        Ledger(store).add([Entry(id="odd", time=0, route="/", model=ODD_NAME, error="unknown")])
        about = {"digest": "", "kv_cache": "", "source": "", "applied": time.time()}
        Profiles(store).put(Profile(model=server.model, safe_tokens=1500, caps=True, **about))
    with (
        serve_command("--upstream", server.url) as (url, _),
        client(url) as http,
        open_page(f"{url}/leadline", width=380) as page,
    ):
        stack = Stack(http, None, server.model)
        models = page.locator("#models .row").inner_text()
        assert "window 2,048" in models and "safe depth 1,500" in models

        reply = stack.chat(history(40))
        receipt = reply.json()["leadline"]
        row = page.locator("#requests details", has_text=reply.headers["X-Request-Id"])
        row.click()
        window = row.locator(".window").bounding_box()["width"]
        for part in ("recalled", "evicted"):
            drawn = row.locator(f"i.{part}").bounding_box()["width"] / window
            assert drawn == pytest.approx(receipt[f"{part}_tokens"] / WINDOW, rel=0.05)

        stack.chat(leadline={"expect": {"contains": "Paris"}})
        assert "reply_failed" in page.locator("#flagged summary").inner_text()
        assert row.locator("dl").is_visible()  # A new request doesn't close an open one.

        assert page.locator("#requests .name").last.text_content() == ODD_NAME
        assert page.locator("#runs .name").first.text_content() == ODD_NAME
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 380

        page.click("#runs a:has-text('recall')")
        page.locator("button.mark").first.click()
        assert REPLY in page.locator("dialog#case").inner_text()
        assert http.get("/leadline/runs/99").status_code == 404


def test_the_page_takes_the_key_as_a_password_and_says_when_the_proxy_has_gone(server):
    credentials = {"username": "", "password": "sesame"}
    with (
        serve_command("--upstream", server.url, "--api-key", "sesame") as (url, proxy),
        open_page(f"{url}/leadline/", errors=[], http_credentials=credentials) as page,
    ):
        assert server.model in page.locator("#models .row").inner_text()
        assert page.get_by_text("Point a client at this address").is_visible()
        proxy.terminate()
        assert "No answer" in page.locator("#status.lost").inner_text()
