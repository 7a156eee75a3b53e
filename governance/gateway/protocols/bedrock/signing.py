"""Signs a call with this server's AWS credentials, which botocore finds as it would for any program."""

import asyncio
import functools
import logging
import os
import re
import threading
from typing import Any

from governance.gateway.errors import NotSent
from governance.gateway.protocols.base import Outgoing
from governance.gateway.protocols.bedrock.extra import INSTALL, botocore

logger = logging.getLogger(__name__)

REGION = re.compile(r"(?:^|\.)bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.")
NO_KEY = "This Bedrock provider has no API key"

_looking = threading.Lock()


async def sign(request: Outgoing) -> None:
    """In a thread, since finding or renewing credentials may take a request of its own."""
    try:
        request.headers.extend(await asyncio.to_thread(_signature, request))
    except ImportError:
        raise NotSent(f"{NO_KEY}, and signing needs botocore. {INSTALL}, or give it a key.") from None


def _signature(request: Outgoing) -> list[tuple[str, str]]:
    with _looking:
        session = _session()
    errors = botocore("exceptions")
    try:
        with _looking:
            found = session.get_credentials()
        credentials = found and found.get_frozen_credentials()
        in_host = REGION.search(request.url.host or "")
        region = in_host[1] if in_host else os.environ.get("AWS_REGION") or session.get_config_variable("region")
    except (errors.BotoCoreError, errors.ClientError, RuntimeError) as error:
        logger.warning("botocore could not get AWS credentials: %s", type(error).__name__)
        credentials = None
    if not credentials:
        raise NotSent(f"{NO_KEY}, and Spendbrake's server has no working AWS credentials to sign with.")
    if not region:
        raise NotSent(f"{NO_KEY}, and its base URL names no region. Set AWS_REGION on Spendbrake's server.")
    # Only our own headers are signed. A proxy on the way may change the client's.
    signed = botocore("awsrequest").AWSRequest(request.method, str(request.url), data=request.body)
    botocore("auth").SigV4Auth(credentials, "bedrock", region).add_auth(signed)
    return [(name.lower(), value) for name, value in signed.headers.items()]


@functools.cache
def _session() -> Any:
    return botocore("session").get_session()
