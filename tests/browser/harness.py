import functools
import shutil
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from playwright.sync_api import expect, sync_playwright

PASSWORD = "correct horse battery"
WIDE, PHONE = {"width": 1360, "height": 900}, {"width": 390, "height": 844}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "The browser tests need Chromium on PATH. On Debian: apt-get install chromium"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@contextmanager
def open_page(browser, url):
    errors = []
    with browser.new_context(base_url=url, viewport=WIDE) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(f"{page.url}: {message.text}"))
        page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
        yield page
    assert not errors, errors


@functools.cache
def password_hash():
    return PBKDF2PasswordHasher().encode(PASSWORD, "a-salt-of-twenty-two-ch")


def sign_in(page, server, role="admin"):
    """As ROLE@example.com, who is created if need be."""
    email = f"{role}@example.com"
    server.sql(
        "INSERT INTO tenants_person (email, role, password) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
        [email, role, password_hash()],
    )
    page.goto("/sign-in?next=/account")
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{server.url}/account")


def assert_accessible(page):
    """No serious axe finding in either theme, and no sideways scrolling on a phone."""
    page.evaluate(Axe().axe_script)
    findings = []
    for theme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.emulate_media(color_scheme=theme)
        found = page.evaluate("options => axe.run({resultTypes: ['violations'], ...options})", options)["violations"]
        serious = [rule for rule in found if rule["impact"] in ("serious", "critical")]
        findings += [(theme, rule["id"], rule["nodes"][0]["html"]) for rule in serious]
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(WIDE)
    assert not findings, f"{page.url}: {findings}"
    assert width <= PHONE["width"], f"{page.url} is {width} pixels wide on a phone."


def screenshots(page, folder, name):
    """Writes NAME-light.png, NAME-dark.png and NAME-phone.png of the open page."""
    for look, theme, size in (("phone", "light", PHONE), ("dark", "dark", WIDE), ("light", "light", WIDE)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size(size)
        page.screenshot(path=Path(folder) / f"{name}-{look}.png", full_page=True)
