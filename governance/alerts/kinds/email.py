import smtplib
from contextlib import suppress
from email.utils import parseaddr

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMultiAlternatives, mailers
from django.core.validators import validate_email
from django.template.loader import render_to_string
from django.utils.text import Truncator

from governance.alerts.kinds.base import Failure, Kind, PermanentFailure
from governance.alerts.messages import Message
from governance.alerts.models import Channel
from governance.alerts.wording import one_line
from tenants.errors import invalid

MAX_SUBJECT = 200


class Email(Kind):
    def hint(self, target: str) -> str:
        try:
            validate_email(target)
        except ValidationError:
            raise invalid({"target": "Enter one email address. Add a channel for each of several."}) from None
        return target

    def obstacle(self) -> str | None:
        if settings.MAILERS:
            return None
        return "The demo sends no mail." if settings.DEMO else "No mail server is set. Set EMAIL_URL and restart."

    def send(self, channel: Channel, target: str, message: Message) -> None:
        if obstacle := self.obstacle():
            raise PermanentFailure(obstacle)
        server = mailers.default
        try:
            server.open()
            server.send_messages([mail(target, message)])
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal(*next(iter(error.recipients.values()))) from None
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except OSError as error:
            raise Failure(f"Could not use the mail server: {error}") from None
        finally:
            with suppress(OSError):  # Mail that was accepted is sent, however the goodbye goes.
                server.close()


def mail(address: str, message: Message) -> EmailMultiAlternatives:
    # A mail program would decode "=?…?=" in a subject, into anything at all.
    subject = Truncator(message.title.replace("=?", "= ?")).chars(MAX_SUBJECT)
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Message-ID": f"<{message.id}@{domain}>", "Auto-Submitted": "auto-generated"}
    text, html = (render_to_string(f"alerts/email.{form}", {"message": message}) for form in ("txt", "html"))
    made = EmailMultiAlternatives(f"[Spendbrake] {subject}", text, to=[address], headers=headers)
    made.attach_alternative(html, "text/html")
    return made


def _refusal(code: int, said: bytes | str) -> Failure:
    words = one_line(said.decode(errors="replace") if isinstance(said, bytes) else said)[:200]
    return (PermanentFailure if code >= 500 else Failure)(f"The mail server answered {code}: {words}")
