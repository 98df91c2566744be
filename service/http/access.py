"""Who may call: keys, and the checks that keep out other sites' pages in a browser."""

from collections.abc import Mapping
from functools import lru_cache

from logitd.service.http.keys import Keys
from logitd.service.refusals import refusal
from logitd.service.settings import Settings, is_loopback
from logitd.service.telemetry.logs import caller

# These hold no data, and probes and browsers must reach them with no key.
_OPEN = {
    "/",
    "/review",
    "/docs",
    "/openapi.json",
    "/health",
    "/health/ready",
    "/v2/health/live",
    "/v2/health/ready",
}
SWAGGER_FILES = "/swagger"
_OPEN_FOLDERS = ("/page/", f"{SWAGGER_FILES}/")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = Keys(settings) if settings.has_keys else None
        self._names = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}
        # A page that points its own name at loopback has no key, so a key makes this needless.
        self._checks_host = not self._keys and (is_loopback(settings.host) or bool(self._names))
        self._is_own = lru_cache(64)(
            lambda host: is_loopback(_name(host)) or _name(host) in self._names
        )

    def check(self, path: str, headers: Mapping[str, str]) -> None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if self._checks_host and not self._is_own(host):
            message = "this Host is not the server's: list it in LOGITD_ALLOWED_HOSTS"
            raise refusal(403, "forbidden", message, "header", "host")
        if origin is None:
            site = headers.get("sec-fetch-site")
            foreign = (
                site in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
            )
        else:
            site = origin.partition("://")[2]
            foreign = site.lower() != host.lower() and _name(site) not in self._names
        if foreign:
            raise refusal(403, "forbidden", "pages of other sites may not call", "header", "origin")
        if self._keys and path not in _OPEN and not path.startswith(_OPEN_FOLDERS):
            _check_key(self._keys, path, headers.get("authorization", ""))


def _check_key(keys: Keys, path: str, authorization: str) -> None:
    scheme, _, token = authorization.partition(" ")
    given = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    if not (holder := keys.holder_of(given)):
        message = "send the API key, as `Authorization: Bearer KEY`"
        raise refusal(401, "unauthorized", message, "header", "authorization")
    caller.set(holder.name)
    if not holder.may_call(path):
        message = f"this key may only {holder.role}"
        raise refusal(403, "forbidden", message, "header", "authorization")


def _name(host: str) -> str:
    """Without its port."""
    return (host if host.endswith("]") else host.rsplit(":", 1)[0]).lower()
