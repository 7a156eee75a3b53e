from tests.alerts.live import Customer
from tests.support.postgres import Postgres
from tests.support.server import Server
from tests.support.slack import HANG
from tests.support.waiting import eventually


def test_a_send_that_ends_while_the_database_is_away_is_recorded_later_and_not_repeated(slack):
    with Postgres(private=True, durable=True) as postgres, Server(postgres, roles="web,worker") as server:
        customer, endpoint = Customer(server), slack.endpoint(HANG)
        customer.channel("webhook", endpoint.url)
        customer.spend("8")
        eventually(lambda: endpoint.tries)
        workers = server.pids("worker")
        with postgres.away():
            endpoint.released.set()
            eventually(lambda: "Alerts are waiting for the database" in server.log)
        eventually(lambda: server.admin.get("/alerts").status_code == 200)
        customer.wait_until_sent(1)
        customer.spend("2")
        customer.wait_until_sent(2)
        assert [post.json["data"]["percent"] for post in endpoint.tries] == [80, 100]
        assert server.pids("worker") == workers
