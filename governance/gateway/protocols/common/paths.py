"""The paths that both protocols have."""

import re
from urllib.parse import unquote

MODELS = re.compile(r"/models(/\w[\w.:@+-]{0,200}){0,3}", re.ASCII)  # No segment can be "..".


def after_v1(path: str) -> str:
    return unquote(path).removeprefix("/v1") if path.startswith("/v1/") else ""
