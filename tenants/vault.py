"""Encryption for the secrets that must be read back: provider keys and webhook addresses."""

import base64

from cryptography.fernet import Fernet
from django.conf import settings
from django.utils.crypto import salted_hmac


def derived_key(purpose: str) -> bytes:
    return salted_hmac("spendbrake", purpose, settings.SECRET_KEY, algorithm="sha256").digest()


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(sealed: str) -> str:
    return _cipher().decrypt(sealed).decode()


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derived_key("vault")))
