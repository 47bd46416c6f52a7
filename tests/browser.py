"""Opens pages in the system's Chromium, without a window."""

import shutil
from contextlib import contextmanager

from toolchain import missing


@contextmanager
def chromium():
    program = shutil.which("chromium") or missing("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path, width=1100):
    """The page may ask for nothing but itself, and may log nothing. The browser logs a script's
    error, and any request that the page's own policy stops."""
    tab, requests, logged = browser.new_page(viewport={"width": width, "height": 900}), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: logged.append(message.text))
    tab.on("pageerror", logged.append)
    tab.goto(path.as_uri())
    assert not logged
    settle(tab)
    yield tab
    tab.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not logged


def settle(tab):
    """Waits until the profiler has drawn every curve."""
    tab.wait_for_selector(".profiler[aria-busy=false]", timeout=120_000)
