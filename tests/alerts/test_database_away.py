from contextlib import contextmanager

from tests.alerts.live import Customer
from tests.support.postgres import sql
from tests.support.slack import HANG
from tests.support.waiting import eventually


@contextmanager
def database_closed(postgres, server):
    [(name,)] = server.sql("SELECT current_database()")
    sql(postgres.url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    sql(postgres.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
    try:
        yield
    finally:
        sql(postgres.url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_a_send_that_ends_while_the_database_is_away_is_recorded_later_and_not_repeated(postgres, start_server, slack):
    server = start_server(roles="web,worker")
    customer, endpoint = Customer(server), slack.endpoint(HANG)
    customer.channel("webhook", endpoint.url)
    customer.spend("8")
    eventually(lambda: endpoint.tries)
    workers = server.pids("worker")
    with database_closed(postgres, server):
        endpoint.released.set()
        eventually(lambda: "Alerts are waiting for the database" in server.log)
    eventually(lambda: server.admin.get("/flags").status_code == server.admin.get("/alerts").status_code == 200)
    customer.wait_until_sent(1)
    customer.spend("2")
    customer.wait_until_sent(2)
    assert [post.json["data"]["percent"] for post in endpoint.tries] == [80, 100]
    assert server.pids("worker") == workers
