"""Named keys and their roles: those of the keys file, and the two variables."""

import hashlib
import re
import time
from pathlib import Path
from typing import NamedTuple

from logitd.service.settings import Settings
from logitd.service.telemetry.logs import log

#: The paths that each role may call.
ROLES = {
    "admin": re.compile(r"(?s).*"),
    "predict": re.compile(r"(?s)/(predict|v2)(/.*)?"),
    "review": re.compile(r"(?s)/names/[^/]+/(reviews|outcomes)(/.*)?"),
}
_LINE = re.compile(rf"([A-Za-z0-9_.@-]{{1,64}})\s+({'|'.join(ROLES)})\s+([!-~]{{16,}})")
_COMMENT = re.compile(r"(^|\s)#.*")
_READ_SECONDS = 1


class Holder(NamedTuple):
    name: str
    role: str

    def may_call(self, path: str) -> bool:
        return ROLES[self.role].fullmatch(path) is not None


def _hashed(key: bytes) -> bytes:
    """Looking a hash up takes a time that tells nothing about any key."""
    return hashlib.sha256(key).digest()


def read_keys(file: Path) -> dict[bytes, Holder]:
    """A name may have several keys, while one replaces another. No message quotes a line."""
    holders = {}
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (line := _COMMENT.sub("", line).strip()):
            continue
        if not (parts := _LINE.fullmatch(line)):
            form = f"NAME ROLE KEY: one of {', '.join(ROLES)}, and 16 ASCII characters or more"
            raise ValueError(f"line {number} of the keys file is not {form}")
        if (key := _hashed(parts[3].encode())) in holders:
            raise ValueError(f"line {number} of the keys file repeats an earlier key")
        holders[key] = Holder(parts[1], parts[2])
    return holders


class Keys:
    def __init__(self, settings: Settings) -> None:
        variables = (
            (settings.api_key, "api_key", "admin"),
            (settings.predict_key, "predict_key", "predict"),
        )
        self._fixed = {
            _hashed(key.get_secret_value().encode()): Holder(name, role)
            for key, name, role in variables
            if key
        }
        self._file, self._read_at, self._fault = settings.keys_file, -float("inf"), ""
        self._named: dict[bytes, Holder] = {}
        self._read_again()

    def holder_of(self, key: bytes) -> Holder | None:
        self._read_again()
        return self._fixed.get(hashed := _hashed(key)) or self._named.get(hashed)

    def _read_again(self) -> None:
        """A mistake in the file must lock nobody out, so the keys before it stay."""
        if not self._file or time.monotonic() < self._read_at + _READ_SECONDS:
            return
        self._read_at, fault = time.monotonic(), ""
        try:
            if (found := read_keys(self._file)) != self._named:
                log.info("the keys file holds %d keys", len(found))
                self._named = found
        except (OSError, ValueError) as error:
            if (fault := str(error)) != self._fault:
                log.error("the keys stay as they were: %s", fault)
        self._fault = fault
