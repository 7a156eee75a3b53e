"""What only a browser shows: reloads, addresses, and forms that stay open while a colleague works."""

from playwright.sync_api import expect

from tests.browser.harness import assert_accessible
from tests.support.ledger import unique


def test_a_reload_makes_no_second_key_and_the_pasted_key_is_found_and_stays_out_of_urls(page, server):
    name, visited = unique("backend"), []
    page.on("request", lambda request: visited.append(request.url))
    page.goto("/settings/keys/new")
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Create key").click()
    key = page.locator("pre").first.inner_text()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("had already been sent")
    expect(page.get_by_role("rowheader", name=name)).to_have_count(1)

    for path, field in (("/settings/keys", "Search"), ("/audit", "Target")):
        page.goto(path)
        page.get_by_label(field, exact=True).fill(key)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("tbody tr", has_text=name)).to_have_count(1)
    assert not [url for url in visited if key[:20] in url]


def test_saving_again_after_a_conflict_changes_only_what_was_typed(page, server):
    slug = unique("acme")
    server.admin.post("/tenants", json={"slug": slug, "daily_limit_usd": None})
    page.goto(f"/tenants/{slug}/edit")
    page.get_by_label("Name").fill("Acme Ltd")
    server.admin.patch(f"/tenants/{slug}", json={"daily_limit_usd": "2", "timezone": "Asia/Tokyo"})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The saved value is now 2.00.")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    saved = server.admin.get(f"/tenants/{slug}").json()
    assert (saved["name"], saved["daily_limit_usd"], saved["timezone"]) == ("Acme Ltd", "2.00", "Asia/Tokyo")


def test_a_reset_link_from_the_command_line_opens_on_the_servers_own_port(page, server):
    email = f"{unique('ada')}@example.com"
    server.sql("INSERT INTO tenants_person (email, role, password) VALUES (%s, 'viewer', '!')", [email])
    link = server.command("reset-password", email).stdout.strip()
    assert link.startswith(f"{server.url}/password/")
    page.goto(link)
    expect(page.get_by_text(f"For {email}")).to_be_visible()
