"""Asking the OpenID Connect provider who someone is. Authlib checks the state, the nonce and the token's signature."""

import functools
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError

from governance.config import SingleSignOn
from tenants.errors import Problem
from tenants.fields import storable
from tenants.people import NotLetIn

logger = logging.getLogger(__name__)

CALLBACK = "/sign-in/sso/callback"
ANSWER_WITHIN_S = 5
VERIFIED_CLAIMS = ("email_verified", "xms_edov")  # Microsoft Entra ID sends only the second.


class Identity(NamedTuple):
    email: str  # Verified by the provider.
    role: str | None  # None where roles are set in the console.


def ask(request: HttpRequest) -> HttpResponse:
    """Sends the browser to the provider."""
    options = _options()
    with _talking():
        client = _client(options.issuer, options.client_id, options.client_secret)
        offered = client.load_server_metadata().get("scopes_supported") or ()
        # Some providers send groups only when asked, and others reject a scope that they do not know.
        scope = "openid email profile" + (" groups" if options.groups and "groups" in offered else "")
        redirect: HttpResponse = client.authorize_redirect(request, settings.PUBLIC_URL + CALLBACK, scope=scope)
    return redirect


def answer(request: HttpRequest) -> Identity:
    """Reads the provider's callback, which works once, in the browser that asked."""
    options = _options()
    with _talking():
        client = _client(options.issuer, options.client_id, options.client_secret)
        token = client.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise AuthlibBaseError("missing_id_token")
        sources = [claims]
        lacks_groups = options.groups and options.groups_claim not in claims
        if (lacks_groups or not _verified_email(claims)) and "userinfo_endpoint" in client.server_metadata:
            sources.append(client.userinfo(token=token))  # A provider may keep its ID tokens small.
            if sources[-1].get("sub") != claims["sub"]:  # OpenID Connect Core, 5.3.2.
                raise AuthlibBaseError("userinfo_of_another_subject")
    email = next(filter(None, map(_verified_email, sources)), None)
    if email is None:
        raise NotLetIn("Your identity provider did not confirm a verified email address for you.")
    groups = next((source[options.groups_claim] for source in sources if options.groups_claim in source), None)
    return Identity(email, _role(options, groups if isinstance(groups, list) else [groups]))


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    email = claims.get("email")
    is_verified = any(claims.get(name) in (True, "true") for name in VERIFIED_CLAIMS)  # Amazon Cognito sends text.
    return storable(email) if is_verified and isinstance(email, str) else None


def _role(options: SingleSignOn, groups: list[Any]) -> str | None:
    if not options.groups:
        return None
    return next((role for role, names in options.groups.items() if any(name in groups for name in names)), "viewer")


def _options() -> SingleSignOn:
    options: SingleSignOn | None = settings.SINGLE_SIGN_ON
    if options is None:
        raise Problem("not_found", "Single sign-on is not set up here.")
    return options


@functools.cache
def _client(issuer: str, client_id: str, client_secret: str | None) -> Any:
    return OAuth().register(
        "sso",
        client_id=client_id,
        client_secret=client_secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": ANSWER_WITHIN_S},
    )


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise NotLetIn("This sign-in was already used, or was begun in another browser. Try again.") from None
    except (AuthlibBaseError, JoseError) as error:
        logger.warning("Single sign-on failed: %r", str(error)[:500])
        raise NotLetIn("Your identity provider did not sign you in. The server's log says why.") from None
    except requests.RequestException as error:
        logger.warning("The identity provider is not answering: %s", error)
        raise NotLetIn("Your identity provider is not answering. Try again in a moment.") from None
