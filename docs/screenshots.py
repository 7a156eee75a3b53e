"""Makes the README's screenshots from a fresh demo: `.venv/bin/python -m docs.screenshots`. It needs Chromium."""

import subprocess
from pathlib import Path

from playwright.sync_api import Page, expect

from tests.browser.harness import chromium, open_page
from tests.support.postgres import SPENDBRAKE
from tests.support.server import free_port

FOLDER = Path(__file__).with_name("images")
STORY_MS = 90_000


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    port = free_port()
    with subprocess.Popen([SPENDBRAKE, "demo", "--port", str(port)], stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout or () if "Sign in" in line).split()[-1]
            with chromium() as browser, open_page(browser, f"http://127.0.0.1:{port}") as page:
                page.goto(link)
                tour(page)
        finally:
            demo.terminate()


def tour(page: Page) -> None:
    runaway = page.get_by_role("listitem").filter(has_text="research-agent · kestrel").filter(has_text="Token rate")
    runaway = runaway.filter(has_text=" s ago")
    expect(runaway).to_be_visible(timeout=STORY_MS)
    expect(page.locator("#near-larkspur")).to_be_visible(timeout=STORY_MS)
    page.screenshot(path=FOLDER / "overview.png")
    page.goto(runaway.get_by_role("link").get_attribute("href") or "")
    page.screenshot(path=FOLDER / "run.png")


if __name__ == "__main__":
    main()
