from tests.support.ledger import model_call, usage


def walk(api, path):
    page = api.get(path)
    return page["results"] + (walk(api, page["next"]) if page["next"] else [])


def test_lists_are_newest_first_and_page_without_gaps_when_times_tie(admin, clock):
    for slug in "cab":
        admin.tenant(slug)
    clock.advance(1)
    admin.tenant("aa")
    assert [tenant["slug"] for tenant in walk(admin, "/tenants?limit=1")] == ["aa", "c", "b", "a"]
    holds = [admin.reserve(tenant=slug, usd="1")["id"] for slug in "abab"]
    assert [hold["id"] for hold in walk(admin, "/reservations?limit=1&tenant=a&state=open")] == [holds[2], holds[0]]


def test_usage_is_grouped_filtered_and_exported_with_formulas_neutralised(admin, clock):
    acme, other = admin.tenant(), admin.tenant("other")
    admin.ok("POST", "/prices", {"model": "=cmd()", "input_per_mtok": "0", "output_per_mtok": "0"})
    for api, model in ((acme, "model-o"), (other, "model-o"), (other, "=cmd()")):
        api.settle(api.reserve(**model_call(model=model)), **usage())
    clock.advance(86_400)
    acme.settle(acme.reserve(**model_call()), usage=None)

    def rows(query):
        return [tuple(row.values()) for row in admin.get(f"/usage?{query}")["results"]]

    assert rows("") == [(4, 6000, 4000, 2000, "0.018", "0.006", 0)]
    assert [row[:3] for row in rows("group_by=tenant,feature&to=2026-06-01")] == [
        ("acme", "default", 1),
        ("other", "default", 2),
    ]
    assert [row[:2] for row in rows("group_by=day&tenant=acme&from=2026-06-02")] == [("2026-06-02", 1)]
    headers = {"Authorization": f"Bearer {admin.key}", "Accept": "text/csv"}
    export = b"".join(admin.client.get("/api/v1/usage?group_by=model", headers=headers).streaming_content)
    assert export.decode().splitlines()[2] == "'=cmd(),1,1500,1000,500,0.00,0.00,0"


def test_the_audit_log_is_filtered_by_a_time_at_any_offset(admin):
    assert len(admin.ok("GET", "/audit?since=2026-06-02T11:00:00%2B23:00")["results"]) == 3
    assert admin.ok("GET", "/audit?since=2026-06-02T11:00:01%2B23:00")["results"] == []
