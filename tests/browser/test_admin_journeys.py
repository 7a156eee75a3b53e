import re

from playwright.sync_api import expect

from tests.browser.harness import PASSWORD, assert_accessible, open_page, sign_in
from tests.support.ledger import unique


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def spend(client, tenant, usd):
    hold = client.post("/reservations", json={"tenant": tenant, "usd": usd}).json()
    return client.post(f"/reservations/{hold['id']}/settle", json={"usd": usd}).json() if "id" in hold else hold


def test_from_the_set_up_link_to_the_first_refusal(browser, start_server):
    server = start_server(roles=("web",))
    with open_page(browser, server.url) as page:
        page.goto(re.search(r"/setup/\w+", server.log)[0])
        assert_accessible(page)
        page.get_by_label("Email").fill("ada@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("navigation").get_by_role("link", name="Tenants").click()
        follow(page, "Create the first tenant")
        page.get_by_label("Slug").fill("acme")
        page.get_by_label("No limit").check()
        expect(page.get_by_label("Daily limit")).to_be_disabled()
        page.get_by_label("No limit").uncheck()
        page.get_by_label("Daily limit").fill("1")
        page.get_by_label("Time zone").fill("Asia/Tokyo")
        expect(page.locator("#next-reset")).to_contain_text("00:00 JST")
        press(page, "Create tenant")
        follow(page, "Create a key")
        press(page, "Create key")
        agent = server.client(page.locator("pre").first.inner_text())
        assert_accessible(page)

        assert spend(agent, "acme", "0.90")["state"] == "settled"
        assert spend(agent, "acme", "0.20")["code"] == "tenant_daily_limit"
        page.goto("/tenants/acme")
        expect(page.get_by_role("img", name="$0.90 spent and $0.00 held of $1.00")).to_be_visible()
        expect(page.get_by_text("1 call refused today")).to_be_visible()


def test_from_an_alert_to_a_raised_limit(page, server):
    tenant = unique("acme")
    server.admin.post("/tenants", json={"slug": tenant, "daily_limit_usd": "10"})
    spend(server.admin, tenant, "8.50")
    assert spend(server.admin, tenant, "3")["code"] == "tenant_daily_limit"

    page.goto(f"/alerts?tenant={tenant}")
    page.locator(f'main a[href="/tenants/{tenant}"]').first.click()
    expect(page.get_by_text("reached 80% of its daily limit")).to_be_visible()
    page.get_by_label("Add for today").fill("5")
    page.get_by_role("button", name="Add to the limit").dblclick()
    expect(page.get_by_text("$5.00 of it added for today")).to_be_visible()
    assert spend(server.admin, tenant, "3")["state"] == "settled"


def test_a_kill_stops_a_run_and_lifting_it_resumes_the_run(page, server):
    tenant = unique("acme")
    server.admin.post("/tenants", json={"slug": tenant, "daily_limit_usd": None})
    run = server.admin.post("/runs", json={"tenant": tenant}).json()

    follow(page, "Kill switch")
    expect(page.get_by_role("heading", name="Stop everything?")).to_be_visible()
    page.get_by_label("Name").fill(tenant)
    press(page, "Review")
    expect(page.locator(".stats")).to_contain_text("Live runs1")
    page.get_by_label("Reason").fill("It is in a loop")
    press(page, "Stop tenant")
    expect(page.locator("#banner")).to_contain_text("Kill switch engaged")
    assert server.client(run["credential"]).post("/reservations", json={"usd": "0.01"}).json()["code"] == "kill_switch"

    page.goto(f"/tenants/{tenant}")
    follow(page, "Lift the switch")
    page.get_by_label("Resume the 1 run that it stopped").check()
    assert_accessible(page)
    press(page, "Lift the switch")
    expect(page.get_by_role("status")).to_contain_text("Resumed 1 run")
    assert server.admin.get(f"/runs/{run['id']}").json()["state"] == "resumable"


def test_an_import_is_corrected_previewed_and_saved(page, server):
    tenant = unique("acme")

    def upload(limit):
        content = f"Slug;Name;Daily limit\r\n{tenant};Müller GmbH;{limit}\r\n".encode("utf-8-sig")
        page.get_by_label("CSV file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
        press(page, "Preview")

    page.goto("/tenants")
    follow(page, "Import CSV")
    upload("1.200")
    expect(page.get_by_text("could mean 1.200 or 1200")).to_be_visible()
    upload("1.200,50")
    expect(page.get_by_text("Müller GmbH")).to_be_visible()
    assert_accessible(page)
    press(page, "Import 1 tenant")
    expect(page.get_by_role("status")).to_contain_text("Imported 1 tenant")
    assert server.admin.get(f"/tenants/{tenant}").json()["daily_limit_usd"] == "1200.50"


def test_a_provider_is_added_and_tested_without_typing_its_key_twice(browser, server, provider):
    slug = unique("gemini")
    with open_page(browser, server.url) as page:
        sign_in(page, server)
        page.goto("/settings/providers/new")
        page.get_by_label("Service").select_option("Google Gemini")
        page.get_by_label("API key").fill("a-secret")
        page.get_by_label("Base URL").fill("nowhere")
        press(page, "Add provider")
        expect(page.get_by_text("What you typed is kept")).to_be_visible()
        page.get_by_label("Base URL").fill(provider)
        page.get_by_text("More settings").click()
        page.get_by_label("Slug", exact=True).fill(slug)
        press(page, "Add provider")
        page.locator(f"button[value={slug}]").click()
        expect(page.get_by_text("Nothing was spent")).to_be_visible()
    assert server.admin.get(f"/providers/{slug}").json()["has_key"]
