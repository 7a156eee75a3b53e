from functools import partial

from tests.alerts.live import check_outage, program
from tests.support.server import free_port


def test_alerts_arrive_over_redis_and_outlast_its_losing_everything(start_server, slack, mail_server, tmp_path):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path]
    running = partial(program, command, port)
    check_outage(start_server, slack, mail_server, url=f"redis://127.0.0.1:{port}/0", running=running)
