"""Standard Webhooks: one signed request for each alert, since a program needs every one of them."""

import base64
import secrets

import msgspec
import standardwebhooks
from django.utils import timezone

from governance.alerts.kinds import http
from governance.alerts.kinds.base import Failure, Gone, Kind
from governance.alerts.messages import Message
from governance.alerts.models import Channel
from tenants import vault


class Webhook(Kind):
    digests = False

    def hint(self, target: str) -> str:
        return http.hint(target)

    def new_secret(self) -> str:
        return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"

    def send(self, channel: Channel, target: str, message: Message) -> None:
        body, now = msgspec.json.encode(message.event), timezone.now()
        signer = standardwebhooks.Webhook(vault.decrypt(str(channel.sealed_secret)))
        headers = {
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(message.id, now, body),
        }
        if refused := http.post(target, body, headers):
            if refused.status == 410:
                raise Gone(f"{refused.text} The channel is disabled until a test succeeds or a delivery is retried.")
            # Even a 404: a backend that is being deployed gives them, and must still hear of its runs.
            raise Failure(refused.text, retry_after_s=refused.retry_after_s)
