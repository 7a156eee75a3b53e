"""The official clients of Gemini and Bedrock, pointed at a URL of ours and at nothing else."""

import ssl

import boto3
import botocore
from botocore.config import Config
from google import genai

# Loading the certificate store would take longer than most tests.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
AWS = boto3.Session(region_name="us-east-1")


def gemini(url, key, **options):
    plain = {"verify": NO_CERTIFICATES, "trust_env": False}
    arguments = {"client_args": plain, "async_client_args": plain | {"ssl": NO_CERTIFICATES}}
    return genai.Client(api_key=key, vertexai=False, http_options={"base_url": url, **arguments, **options})


def bedrock(url, key, attempts=1):
    """Sends the key as boto3 does AWS_BEARER_TOKEN_BEDROCK, which cannot differ between clients of one process."""
    config = Config(signature_version=botocore.UNSIGNED, retries={"total_max_attempts": attempts}, proxies={})
    client = AWS.client("bedrock-runtime", endpoint_url=url, config=config)

    def add_key(request, **_):
        request.headers["Authorization"] = f"Bearer {key}"

    client.meta.events.register("before-send.bedrock-runtime", add_key)
    return client
