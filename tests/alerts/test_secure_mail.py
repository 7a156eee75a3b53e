"""From EMAIL_URL to a real mail server that demands TLS and a password."""

import ssl
from urllib.parse import quote

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from governance import config
from tests.support.smtp import MailServer

USER, PASSWORD = "alerts@example.com", "p@ss:w/rd #1+%"
# aiosmtpd cannot tell that a connection was encrypted from its start, and it uses a name that it has itself deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(params=["smtp+tls", "smtps"])
def scheme(request):
    return request.param


@pytest.fixture
def secure_mail(scheme, authority):
    def check(server, session, envelope, mechanism, given):
        made.logins.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=made.logins[-1] == (USER, PASSWORD), handled=False)

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    tls = {
        "smtp+tls": {"tls_context": context, "require_starttls": True},
        "smtps": {"ssl_context": context, "auth_require_tls": False},
    }
    with MailServer(authenticator=check, auth_required=True, **tls[scheme]) as made:
        made.logins = []
        yield made


@pytest.fixture
def send(scheme, secure_mail, authority, admin, add_channel, sweep, settings, monkeypatch, tmp_path):
    """Raises an alert, and returns its delivery."""

    def run(*, password=PASSWORD, trusted=authority):
        url = f"{scheme}://{quote(USER, safe='')}:{quote(password, safe='')}@127.0.0.1:{secure_mail.port}"
        trusted.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        monkeypatch.setenv("EMAIL_URL", url)
        settings.MAILERS = config.mailers()
        add_channel("email", "ops@example.com")
        admin.switch("global")
        sweep()
        return admin.get("/deliveries")["results"][0]

    return run


def test_an_alert_arrives_over_tls_with_a_password_that_needs_quoting(send, secure_mail):
    assert send()["state"] == "sent"
    [message] = secure_mail.inbox("ops@example.com")
    assert "kill switch" in message["Subject"] and secure_mail.logins == [(USER, PASSWORD)]


def test_a_wrong_password_is_reported_and_not_shown(send, secure_mail):
    delivery = send(password="a-wrong-one")
    assert "answered 535" in delivery["error"] and "a-wrong-one" not in delivery["error"]
    assert secure_mail.inbox("ops@example.com") == []


def test_a_server_with_an_untrusted_certificate_is_not_given_the_password(send, secure_mail):
    delivery = send(trusted=trustme.CA())
    assert (delivery["state"], secure_mail.logins) == ("pending", [])
    assert "certificate verify failed" in delivery["error"]
