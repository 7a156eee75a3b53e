from tests.console.pages import text_of


def test_an_alert_leads_to_a_charge_that_only_an_admin_can_confirm(admin, operator, api):
    agent = api.agent(limit="1")
    agent.settle(hold := agent.reserve(usd="0"), usd="5000")
    assert "acme was charged $5,000.00 on a hold of $0.00" in text_of(operator.get("/alerts"))
    assert "$4,999.00 of it" in text_of(operator.get(f"/usage/charges/{hold['id']}"))
    assert "/usage/unconfirmed" in operator.get("/usage/charges").text

    assert operator.post("/usage/unconfirmed", {"charges": hold["id"]}).status_code == 403
    assert "Tick the charges" in text_of(admin.post("/usage/unconfirmed", {"charges": "none"}, follow=True))
    assert api.today(None)[0] == "1.00"
    assert "No charge waits" in text_of(admin.post("/usage/unconfirmed", {"charges": hold["id"]}, follow=True))
    assert api.today(None)[0] == "5000.00"
