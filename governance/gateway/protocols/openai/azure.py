"""Azure's form of OpenAI's protocol. Its paths begin with /openai, and may name a deployment in place of the model."""

import re
from urllib.parse import quote, unquote

from yarl import URL

from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.memory import Recall
from governance.gateway.meters import Meter
from governance.gateway.protocols.base import Account, Counting, Endpoint
from governance.ledger.commands.reserve import Grant

V1 = "/openai/v1"
PATH = re.compile(r"(/openai(?:/v1|/deployments/(\w[\w.@+-]{0,199}))?)(/.*)", re.ASCII)
# Azure's portal shows a resource's address with any of these at its end, or with none.
AFTER_THE_RESOURCE = re.compile(r"(/openai(/v1|/deployments/[^/]+)?)?\Z")
# One model on a host of its own, which has OpenAI's paths at its root.
SERVERLESS = (".models.ai.azure.com", ".inference.ai.azure.com", ".inference.ai.azure.us")


def split(path: str) -> tuple[str, str | None, str] | None:
    """Azure's prefix, the deployment in it, and the path as OpenAI has it after /v1."""
    found = PATH.fullmatch(unquote(path))
    return (found[1], found[2], found[3]) if found else None


def address(account: Account, path: str) -> str:
    """Either kind of client reaches a resource, whichever form of its address the provider was given."""
    if path.startswith("/openai/"):
        return AFTER_THE_RESOURCE.sub("", account.base_url, count=1) + path
    if account.kind == "azure":
        url = URL(account.base_url)
        if url.path in ("/", "/openai") and not (url.host or "").endswith(SERVERLESS):
            return f"{url.origin()}{V1}{path}"
    return account.base_url + path


class AtAzure(Endpoint):
    def __init__(self, endpoint: Endpoint, prefix: str, deployment: str | None) -> None:
        self._endpoint, self._prefix, self._deployment = endpoint, prefix, deployment

    def bound(self, request: Object, recall: Recall) -> Bound:
        return self._endpoint.bound(self._as_served(request), recall)

    def path(self, model: str) -> str:
        prefix = f"/openai/deployments/{quote(model, safe='')}" if self._deployment else self._prefix
        return prefix + self._endpoint.path(model)

    def changes(self, bound: Bound, grant: Grant) -> Changes:
        return self._endpoint.changes(bound, grant) | ({"model": grant.hold.model} if self._deployment else {})

    def meter(self, bound: Bound) -> Meter:
        return self._endpoint.meter(bound)

    def counting(self, request: Object) -> Counting | None:
        counting = self._endpoint.counting(self._as_served(request))
        return counting and counting._replace(path=V1 + counting.path)

    def _as_served(self, request: Object) -> Object:
        """Azure runs the deployment in the path, whatever model the body names."""
        return request | {"model": self._deployment} if self._deployment else request
