import secrets


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"
