"""Amazon Bedrock's Converse API. The model, and whether to stream, are in the path."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from governance import aws_frames
from governance.gateway.document import encode
from governance.gateway.events import Framing
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Account, Endpoint, Free, Headers, Outgoing, Probe, Protocol, Scrub
from governance.gateway.protocols.bedrock import signing
from governance.gateway.protocols.bedrock.converse import Converse, path_of
from governance.gateway.protocols.bedrock.frames import FrameReader
from tenants.errors import Problem

# A model may be an ARN, whose slashes and colons are percent-encoded.
PATH = re.compile(r"/model/(\w[\w.:/@+-]{0,199})/(converse|converse-stream|count-tokens)", re.ASCII)
ACCESS_KEY_ID = re.compile(rb"AWS4-[\w-]+ +Credential=([^/]{1,200})/")
# botocore retries by an error's name as well as by its status, and a refusal must not be retried.
ERROR_NAMES = {
    401: "AccessDeniedException",
    402: "ServiceQuotaExceededException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    500: "InternalServerException",
    502: "ServiceUnavailableException",
    503: "ServiceUnavailableException",
    504: "ModelTimeoutException",
}
# Bedrock has no list of models at this address. It checks the key before it looks at the model or at the request.
COUNT_NOTHING = Probe(
    path_of("anthropic.claude-haiku-4-5-20251001-v1:0", "count-tokens"),
    "POST",
    body=b'{"input":{"converse":{"messages":[{"role":"user","content":[{"text":"Hi"}]}]}}}',
    good_statuses=(200, 400),
)


class Bedrock(Protocol):
    name = "bedrock"
    roots = ("model",)
    base_path = ""
    metered = ("/model/{modelId}/converse", "/model/{modelId}/converse-stream")
    key_headers = ()
    query_fields = ()
    request_headers = rb"amz-sdk-(invocation-id|request)|x-amzn-trace-id|x-amz-user-agent"
    reply_headers = rb"x-amzn-(requestid|errortype|bedrock-.*)|x-amz-retry-after"
    stream_type = aws_frames.CONTENT_TYPE

    def route(self, method: str, path: str) -> Endpoint | Free | None:
        found = PATH.fullmatch(unquote(path)) if method == "POST" else None
        if found is None:
            return None
        model, action = found.groups()
        return Free(path_of(model, action)) if action == "count-tokens" else Converse(model, action)

    def is_spoken_by(self, slug: str, headers: Headers) -> bool:
        return b"amz-sdk-request" in headers

    def key_in_signature(self, headers: Headers) -> str | None:
        """boto3 sends a bearer token only over TLS. So our key may be the access key's id, with any secret."""
        found = ACCESS_KEY_ID.match(headers.get(b"authorization", b""))
        return found[1].decode("latin-1") if found else None

    async def sign(self, request: Outgoing, account: Account) -> None:
        if account.key:
            request.headers.append(("authorization", f"Bearer {account.key}"))
        elif "authorization" not in account.headers:
            await signing.sign(request)

    def probe(self, account: Account) -> Probe:
        return COUNT_NOTHING

    def framing(self, meter: Meter, scrub: Scrub, scrub_error: Scrub) -> Framing:
        return FrameReader(meter, scrub_error)

    def error_body(self, problem: Problem) -> bytes:
        return encode({"message": problem.detail, "code": problem.code, "spendbrake": problem.extra})

    def error_headers(self, problem: Problem) -> Mapping[str, str]:
        """Of an error's body, the AWS clients keep only the message. So our code is a header too."""
        name = ERROR_NAMES.get(problem.status, "ValidationException")
        return {**problem.headers, "x-amzn-errortype": name, "spendbrake-code": problem.code}

    def error_event(self, problem: Problem, meter: Meter) -> bytes:
        name = "modelStreamErrorException" if problem.status >= 500 else "validationException"
        return aws_frames.frame("exception", name, self.error_body(problem))
