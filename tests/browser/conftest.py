"""Chromium against a real server. A test fails if its page logs an error or breaks the content security policy."""

import pytest

from tests.browser.harness import chromium, open_page, sign_in


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, so it must be gone before other kinds of test run.
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Signed in to the shared `server` as an admin. Paths are relative: `page.goto("/tenants")`."""
    with open_page(browser, server.url) as opened:
        sign_in(opened, server)
        yield opened
