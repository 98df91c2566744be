import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import need

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """It can reach nothing but the test's own server, and may not try to."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.route(
        lambda url: not url.startswith(("http://127.0.0.1:", "blob:")),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.context.close()
    assert faults == []
