"""Outside tools for tests: find them, and open pages in headless Chromium.

A test module gets the `open_page` fixture by importing both fixtures:

    from browser import chromium_fixture, open_page_fixture  # noqa: F401
"""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def require_tool(name, remedy, folder=None):
    """The path of a program. Without it a test skips, or fails if GAPBATCH_REQUIRE_TOOLS=1."""
    if program := shutil.which(name, path=folder):
        return program
    message = f"{name} is not installed: {remedy}"
    if os.environ.get("GAPBATCH_REQUIRE_TOOLS") == "1":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def watch(page, url):
    """A list that grows with each console complaint, dialog, and request for more than `url`."""
    problems = []

    def on_console(message):
        if message.type in ("error", "warning"):
            problems.append(f"console: {message.text}")

    def on_request(request):
        if request.url != url:
            problems.append(f"request: {request.url}")

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.on("console", on_console)
    page.on("request", on_request)
    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: problems.append(f"exception: {error.message}"))
    return problems


# Playwright runs an event loop in this thread, so it must stop before another module starts.
@pytest.fixture(name="chromium", scope="module")
def chromium_fixture():
    program = require_tool("chromium", "put Chromium on PATH (Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture(name="open_page")
def open_page_fixture(chromium):
    """`open_page(path, **context_options)` gives a page; anything `watch` sees fails the test."""
    opened = []

    def open_page(path, **context_options):
        page = chromium.new_page(offline=True, **context_options)
        page.set_default_timeout(15_000)
        url = path.resolve().as_uri()
        opened.append((page, watch(page, url)))
        page.goto(url)
        return page

    yield open_page
    for page, _ in opened:
        page.close()
    problems = [problem for _, seen in opened for problem in seen]
    assert not problems, problems
