"""The official clients of Gemini and Bedrock, pointed at a URL of ours and at nothing else."""

import ssl

import boto3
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
    config = Config(retries={"total_max_attempts": attempts}, proxies={})
    return AWS.client(
        "bedrock-runtime", endpoint_url=url, aws_access_key_id=key, aws_secret_access_key="any", config=config
    )
