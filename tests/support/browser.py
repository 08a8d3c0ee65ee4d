"""Headless Chromium, the one on PATH, for pages that must work with no network."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def open_page(url, *, dark=False, width=1280, height=900, errors=None, **options):
    """A Playwright page at `url`. `options` are those of `Browser.new_context`.

    The test fails if the page asks any other server for anything, or logs an error. To expect
    errors, pass a list as `errors` and they are put there.
    """
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.skip("this test needs Chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    faults = []
    logged = faults if errors is None else errors

    def keep_home(route):
        if urlsplit(route.request.url)[:2] == urlsplit(url)[:2]:
            route.continue_()
        else:
            faults.append(f"the page asked for {route.request.url}")
            route.abort()

    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=_QUIET) as browser,
    ):
        page = browser.new_page(
            color_scheme="dark" if dark else "light",
            viewport={"width": width, "height": height},
            **options,
        )
        page.route("**/*", keep_home)
        page.on("pageerror", lambda error: logged.append(str(error)))
        page.on("console", lambda line: line.type == "error" and logged.append(line.text))
        page.goto(url)
        yield page
    assert faults == []
