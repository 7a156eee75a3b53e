"""pgbench on floor.sql: the yardstick for a reserve."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.support.postgres import sql

SCRIPT = Path(__file__).with_name("floor.sql")


def _pgbench(url, *options):
    sql(url, "DROP TABLE IF EXISTS floor_spend")
    sql(url, "CREATE TABLE floor_spend (scope int, day date, usd numeric NOT NULL, PRIMARY KEY (scope, day))")
    command = ["pgbench", "-n", "-M", "prepared", "-f", SCRIPT, *map(str, options), url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def per_second(url, seconds):
    return float(re.search(r"tps = ([\d.]+)", _pgbench(url, "-c", 32, "-T", seconds))[1])


def lone_median_ms(url, seconds):
    with tempfile.TemporaryDirectory() as folder:
        _pgbench(url, "-c", 1, "-T", seconds, "--log", f"--log-prefix={folder}/log")
        lines = [line for log in Path(folder).iterdir() for line in log.read_text().splitlines()]
    return statistics.median(int(line.split()[2]) for line in lines) / 1000
