"""The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a request of ours."""

import functools
import urllib.request

from yarl import URL


def for_url(url: URL) -> str | None:
    """aiohttp's `trust_env` would also send the passwords in ~/.netrc."""
    return _proxy(url.scheme, url.raw_host, url.port)


@functools.lru_cache(maxsize=1024)
def _proxy(scheme: str, host: str, port: int) -> str | None:
    if urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    proxy = urllib.request.getproxies().get(scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
