import json

from playwright.sync_api import expect

from tests.browser.harness import assert_accessible, open_page
from tests.support.identity_provider import identity_provider
from tests.support.server import Server


def test_the_browser_goes_to_the_provider_and_comes_back_signed_in(browser, postgres):
    options = {"SPENDBRAKE_OIDC_CLIENT_ID": "spendbrake", "SPENDBRAKE_OIDC_CLIENT_SECRET": "a-secret"}
    server = Server(postgres, roles="web", env=options)
    with (
        identity_provider(server.url) as options["SPENDBRAKE_OIDC_ISSUER"],
        server,
        open_page(browser, server.url) as page,
    ):
        server.sql("INSERT INTO tenants_person (email, role, password) VALUES ('ada@example.com', 'viewer', '!')")
        page.route("**/favicon.ico", lambda icon: icon.fulfill(body=""))
        page.goto("/account")
        assert_accessible(page)
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.locator("[name=login]").fill(json.dumps({"email": "ada@example.com", "email_verified": True}))
        page.locator("[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("you sign in by single sign-on")).to_be_visible()
