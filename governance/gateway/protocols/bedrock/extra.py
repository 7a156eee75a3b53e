"""botocore, which is optional and slow to import."""

import functools
import importlib
from types import ModuleType

INSTALL = "Have an admin run `pip install 'spendbrake-server[bedrock]'` and restart Spendbrake"


@functools.cache
def botocore(module: str) -> ModuleType:
    """Raises ImportError where the extra is not installed."""
    return importlib.import_module(f"botocore.{module}")
