from tenants import people
from tests.console.pages import PASSWORD, text_of


def test_the_set_up_link_makes_one_admin_and_then_dies(client, db):
    link = people.setup_link()
    assert "Create the first admin" in text_of(client.get(link))
    assert client.post(link, {"email": "Ada@example.com", "password": PASSWORD}).url == "/"
    assert "ada@example.com · admin" in text_of(client.get("/account"))
    assert client.post(link, {"email": "eve@example.com", "password": PASSWORD}).status_code == 404
