import argparse
import logging

import uvicorn

from governance.demo.provider.app import Provider

parser = argparse.ArgumentParser(description="A simulated OpenAI and Anthropic, on loopback.")
parser.add_argument("--port", type=int, required=True)
# A scripted drop is no fault of ours.
logging.getLogger("uvicorn.error").addFilter(lambda record: "without completing response" not in record.getMessage())
uvicorn.run(
    Provider(),
    host="127.0.0.1",
    port=parser.parse_args().port,
    lifespan="off",
    ws="none",
    access_log=False,
    proxy_headers=False,
    server_header=False,
    backlog=4096,
    timeout_keep_alive=600,
    timeout_graceful_shutdown=1,
    log_level="error",
)
