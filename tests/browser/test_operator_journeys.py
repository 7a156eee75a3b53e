import subprocess

from playwright.sync_api import expect

from tests.browser.harness import assert_accessible, open_page, sign_in
from tests.support.ledger import unique


def test_from_a_stop_to_a_resumed_run_that_finishes(page, server):
    tenant = unique("tenant")
    server.admin.post("/tenants", json={"slug": tenant, "daily_limit_usd": "10"})
    run = server.admin.post("/runs", json={"tenant": tenant}).json()
    agent, path = server.client(run["credential"]), f"/runs/{run['id']}"
    agent.put(f"{path}/checkpoint", json={"data": {"draft": "Half a report, " + "and more " * 3000}})
    page.goto(path)
    expect(page.get_by_role("link", name="Stop this run")).to_be_visible()
    page.locator("#work").evaluate("box => { box.scrollTop = 300; box.dataset.old = 1 }")
    expect(page.locator("#work[data-old]")).to_have_count(0)
    assert page.locator("#work").evaluate("box => box.scrollTop") == 300

    assert agent.post("/reservations", json={"usd": "0.75"}).json()["code"] == "run_budget"
    expect(page.locator(".notice.warn")).to_contain_text("of its $0.50 budget, and this call could cost $0.75")
    assert_accessible(page)
    other = server.admin.post("/runs", json={"tenant": tenant}).json()["id"]
    server.admin.post(f"/runs/{other}/stop")
    page.goto(f"/recovery?tenant={tenant}")
    expect(page.get_by_text("Half a report")).to_be_visible()
    for box in page.get_by_role("checkbox").all():  # One in each of two groups.
        box.check()
    page.get_by_role("button", name="Decide on ticked").first.click()
    expect(page.get_by_label("Run budget")).to_have_value("1.00")
    assert_accessible(page)
    page.get_by_label("Note").fill("Worth finishing")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("2 runs resumed")).to_be_visible()

    page.goto(path)
    resumed = server.client(server.admin.post(f"{path}/claim").json()["credential"])
    assert resumed.post("/reservations", json={"usd": "0.75"}).status_code == 201
    resumed.post(f"{path}/finish")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Finished")
    expect(page.get_by_text("Worth finishing")).to_be_visible()


def test_the_curl_lines_of_a_new_installation_work_and_the_overview_refreshes_in_place(browser, start_server):
    server = start_server(roles=("web",))

    def shell(line, **variables):
        env = {"PATH": server.env["PATH"], **variables}
        return subprocess.run(line, shell=True, env=env, capture_output=True, text=True, check=True).stdout

    with open_page(browser, server.url) as page:
        sign_in(page, server)
        page.goto("/")
        assert_accessible(page)
        page.get_by_role("button", name="Try it").click()
        page.wait_for_url("**/trial")
        granted, refused = page.locator("pre").all_inner_texts()
        page.set_viewport_size({"width": 1000, "height": 400})
        page.goto("/")
        checklist = page.locator("pre").inner_text()
        page.get_by_role("link", name="Open alerts").focus()
        page.evaluate("scrollTo(0, 120)")

        assert '"amount_usd":"0.05"' in shell(granted)
        assert '"code":"tenant_daily_limit"' in shell(refused)
        assert '"amount_usd":"0.01"' in shell(checklist, SPENDBRAKE_KEY=granted.split("Bearer ")[1].split('"')[0])
        expect(page.get_by_text("$0.06 held")).to_be_visible()
        expect(page.get_by_role("link", name="Open alerts")).to_be_focused()
        assert page.evaluate("scrollY") > 0
