"""RabbitMQ is slow to start, so this runs only when named: pytest tests/alerts/on_rabbitmq.py"""

import os
import shutil
from functools import partial

import pytest

from tests.alerts.live import check_outage, program
from tests.support.server import free_port


@pytest.mark.timeout(300)
def test_alerts_arrive_over_rabbitmq_and_outlast_its_restart(start_server, slack, mail_server, tmp_path):
    # Debian's command on PATH is a wrapper for the system's own node.
    server = shutil.which("rabbitmq-server", path=f"/usr/lib/rabbitmq/bin:{os.environ['PATH']}")
    assert server, "This test needs rabbitmq-server."
    port, mapper_port = free_port(), free_port()
    files = ("MNESIA_BASE", "LOG_BASE", "ENABLED_PLUGINS_FILE", "CONFIG_FILE", "CONF_ENV_FILE", "ADVANCED_CONFIG_FILE")
    env = {f"RABBITMQ_{name}": str(tmp_path / name.lower()) for name in files} | {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        "ERL_EPMD_PORT": str(mapper_port),
        "RABBITMQ_NODENAME": f"test{port}@localhost",
        "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
        "RABBITMQ_NODE_PORT": str(port),
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
    }
    running = partial(program, [server], port, env=env, cwd=tmp_path)
    # Erlang would otherwise start a port mapper that outlives the test.
    with program(["epmd", "-address", "127.0.0.1", "-port", str(mapper_port)], mapper_port):
        check_outage(start_server, slack, mail_server, url=f"amqp://guest:guest@127.0.0.1:{port}//", running=running)
