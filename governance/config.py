"""Reads and checks the environment's variables. Nothing here writes a file or opens a connection."""

import ipaddress
import os
import re
import socket
from email.utils import parseaddr
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

import psycopg
from django.core.exceptions import ImproperlyConfigured
from psycopg.conninfo import conninfo_to_dict

MIN_SECRET_KEY_LENGTH = 32
LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")


def text(name: str) -> str | None:
    """An empty variable counts as unset, which is what Compose and systemd pass for a blank line."""
    return os.environ.get(name, "").strip() or None


def items(name: str) -> list[str]:
    return (text(name) or "").replace(",", " ").split()


def whole_number(name: str, low: int, high: int) -> int | None:
    value = text(name)
    if value is None:
        return None
    if not value.isdecimal() or not low <= int(value) <= high:
        raise ImproperlyConfigured(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def choice(name: str, allowed: tuple[str, ...], default: str) -> str:
    value = (text(name) or default).lower()
    if value not in allowed:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def flag(name: str) -> bool:
    on, off = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
    return choice(name, on + off, "0") in on


def _url(name: str, schemes: tuple[str, ...], example: str) -> SplitResult | None:
    value = text(name)
    if value is None:
        return None
    try:
        parts = urlsplit(value)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    # The value may hold a password, so it is not repeated.
    raise ImproperlyConfigured(f"{name} must be a URL such as {example} (schemes: {', '.join(schemes)}).")


def data_dir() -> Path:
    if chosen := text("SPENDBRAKE_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        return Path("/var/lib/spendbrake")
    return Path(text("XDG_DATA_HOME") or Path.home() / ".local/share") / "spendbrake"


def secret_key_file() -> Path:
    return data_dir() / "secret-key"


def secret_key() -> str:
    """Empty until the first start has made one."""
    source, key = "SPENDBRAKE_SECRET_KEY", text("SPENDBRAKE_SECRET_KEY")
    if key is None:
        source = str(secret_key_file())
        try:
            key = secret_key_file().read_text().strip()
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise ImproperlyConfigured(f"Cannot read {source}: {error.strerror}. Check SPENDBRAKE_DATA_DIR.") from None
    if len(key) < MIN_SECRET_KEY_LENGTH:
        raise ImproperlyConfigured(
            f"{source} must hold at least {MIN_SECRET_KEY_LENGTH} characters. Make a key with: openssl rand -hex 32"
        )
    return key


def private_database_url(folder: Path) -> str:
    return f"postgresql://spendbrake@/spendbrake?host={quote(str(folder / 'postgres'))}&port=5432"


def database_url() -> str:
    return text("DATABASE_URL") or private_database_url(data_dir())


def database_parameters(url: str) -> dict[str, Any]:
    """Parsed by libpq, so that a URL means the same here as it does to psql."""
    try:
        parameters = conninfo_to_dict(url)
        if parameters.get("dbname") and re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):
            return parameters
    except psycopg.ProgrammingError:
        pass
    raise ImproperlyConfigured(
        "DATABASE_URL must be a URL such as postgresql://user:password@host:5432/name, "
        "with special characters percent-encoded."
    )


def broker_url() -> str | None:
    parts = _url("SPENDBRAKE_BROKER_URL", ("redis", "rediss", "amqp", "amqps", "pyamqp"), "redis://host:6379/0")
    return parts.geturl() if parts else None


def host() -> str:
    return text("SPENDBRAKE_HOST") or "127.0.0.1"


def port() -> int:
    return whole_number("SPENDBRAKE_PORT", 1, 65535) or 8000


def grace_s() -> int:
    chosen = whole_number("SPENDBRAKE_GRACE_S", 0, 86_400)
    return 120 if chosen is None else chosen


def bracketed(name: str) -> str:
    return f"[{name}]" if ":" in name else name


def public_url() -> str:
    parts = _url("SPENDBRAKE_PUBLIC_URL", ("http", "https"), "https://spendbrake.example.com")
    if parts is None:
        return f"http://{'localhost' if host() in EVERY_ADDRESS else bracketed(host())}:{port()}"
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username:
        raise ImproperlyConfigured("SPENDBRAKE_PUBLIC_URL must be only a scheme, a host and a port, with no path.")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def allowed_hosts() -> list[str]:
    named = items("SPENDBRAKE_ALLOWED_HOSTS")
    if host() in EVERY_ADDRESS and not named and not text("SPENDBRAKE_PUBLIC_URL"):
        return ["*"]  # Told to listen everywhere, and given no name to expect.
    own = [*LOOPBACK, socket.gethostname(), host(), urlsplit(public_url()).hostname or ""]
    return [*map(bracketed, dict.fromkeys(own)), *named]


def trusted_proxies() -> list[str]:
    networks = items("SPENDBRAKE_TRUSTED_PROXIES")
    try:
        return [str(ipaddress.ip_network(network)) for network in networks]
    except ValueError as error:
        raise ImproperlyConfigured(f"SPENDBRAKE_TRUSTED_PROXIES must list addresses or networks: {error}.") from None


class SingleSignOn(NamedTuple):
    issuer: str
    client_id: str
    client_secret: str | None
    groups_claim: str
    groups: dict[str, list[str]]  # By role, the highest first. Empty leaves roles to the console.


def single_sign_on() -> SingleSignOn | None:
    issuer = _url("SPENDBRAKE_OIDC_ISSUER", ("https", "http"), "https://accounts.example.com")
    client_id = text("SPENDBRAKE_OIDC_CLIENT_ID")
    if not (issuer or client_id):
        return None
    if not (issuer and client_id):
        raise ImproperlyConfigured("Single sign-on needs both SPENDBRAKE_OIDC_ISSUER and SPENDBRAKE_OIDC_CLIENT_ID.")
    if issuer.scheme == "http" and issuer.hostname not in LOOPBACK:
        raise ImproperlyConfigured("SPENDBRAKE_OIDC_ISSUER must be an https URL, unless it is on this machine.")
    groups = {
        role: [name.strip() for name in names.split(",") if name.strip()]  # A group's name may have spaces.
        for role in ("admin", "operator")
        if (names := text(f"SPENDBRAKE_OIDC_{role.upper()}_GROUPS"))
    }
    if groups and "admin" not in groups:
        raise ImproperlyConfigured("SPENDBRAKE_OIDC_OPERATOR_GROUPS needs SPENDBRAKE_OIDC_ADMIN_GROUPS too.")
    groups_claim = text("SPENDBRAKE_OIDC_GROUPS_CLAIM") or "groups"
    return SingleSignOn(issuer.geturl(), client_id, text("SPENDBRAKE_OIDC_CLIENT_SECRET"), groups_claim, groups)


def passwords_allowed() -> bool:
    if flag("SPENDBRAKE_OIDC_ONLY") and single_sign_on() is None:
        raise ImproperlyConfigured("SPENDBRAKE_OIDC_ONLY needs SPENDBRAKE_OIDC_ISSUER, or nobody could sign in.")
    return not flag("SPENDBRAKE_OIDC_ONLY")


def mailers() -> dict[str, Any]:
    """Django's MAILERS setting; empty without EMAIL_URL."""
    ports = {"smtp": 25, "smtp+tls": 587, "smtps": 465, "smtp+ssl": 465}
    parts = _url("EMAIL_URL", tuple(ports), "smtp+tls://user:password@host:587")
    if parts is None:
        return {}
    # Some tools write smtps for STARTTLS, which is all that port 587 ever speaks.
    starttls = parts.scheme == "smtp+tls" or (parts.scheme != "smtp" and parts.port == 587)
    options = {
        "host": parts.hostname,
        "port": parts.port or ports[parts.scheme],
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "use_tls": starttls,
        "use_ssl": parts.scheme != "smtp" and not starttls,
        "timeout": 10,
    }
    return {"default": {"OPTIONS": options}}


def email_from() -> str:
    sender = text("SPENDBRAKE_EMAIL_FROM")
    if sender is None:
        name = urlsplit(public_url()).hostname or ""
        return f"Spendbrake <spendbrake@{name if re.search(r'[.][a-z]', name) else 'localhost'}>"
    if "@" not in parseaddr(sender)[1] or not sender.isprintable():
        raise ImproperlyConfigured(f"SPENDBRAKE_EMAIL_FROM must be an email address, not {sender!r}.")
    return sender
