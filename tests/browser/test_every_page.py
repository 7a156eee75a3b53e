import pytest

from tests.browser.harness import assert_accessible, open_page, sign_in
from tests.console.routes import filled, furnish, routes


@pytest.mark.tour
@pytest.mark.timeout(300)
def test_every_page_is_accessible_in_both_themes_fits_a_phone_and_logs_no_error(browser, start_server):
    server = start_server(roles=("web",))

    def call(method, path, body, key=None):
        return (server.client(key) if key else server.admin).request(method, path, json=body).json()

    samples, checked = furnish(call, server.sql), set()
    with open_page(browser, server.url) as page:
        sign_in(page, server)
        for route, view in routes():
            if "GET" in view.roles and "token" not in route and not route.startswith("/sign-in/sso"):
                reply = page.request.get(filled(route, samples))
                assert reply.ok, route
                # Exports and htmx's fragments are not pages, and a redirect may lead to one already seen.
                if reply.text().lstrip().startswith("<!doctype") and reply.url not in checked:
                    page.goto(reply.url)
                    assert_accessible(page)
                    checked.add(reply.url)
    assert len(checked) > 30
