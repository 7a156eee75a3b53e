"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.server import free_port


class MailServer:
    """A context manager. `replies[address]` lists what to answer that recipient before accepting it.

    `options` are aiosmtpd's, such as `tls_context` and `authenticator`.
    """

    def __init__(self, **options):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.replies = {}
        self._received = []
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def inbox(self, address):
        return [message for recipient, message in self._received if recipient == address]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.replies.get(address):
            return self.replies[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self._received += [(recipient, message) for recipient in envelope.rcpt_tos]
        return "250 OK"
