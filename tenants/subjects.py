"""A subject is whose spend is counted within a tenant: one user's, one key's, or everybody's."""

EVERYBODY = ""


def of_user(user: str) -> str:
    return f"user:{user}"


def of_key(key_id: int) -> str:
    return f"key:{key_id}"


def user_of(subject: str) -> str | None:
    return subject.removeprefix("user:") if subject.startswith("user:") else None


def key_of(subject: str) -> int | None:
    return int(subject.removeprefix("key:")) if subject.startswith("key:") else None
