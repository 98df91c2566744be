"""Requests that are safe to repeat, and jobs that are followed to their end."""

import logging
import random
import sys
import time
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx

from logitd.library.bodies import Body
from logitd.library.errors import Error, UnavailableError, error_for, warn

_RETRIED = {429, 502, 503, 504}
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8
# After so many tries a person may wonder what the program waits for.
_QUIET_TRIES = 3
# A job is asked after at a twentieth of its age, within these bounds.
_POLL_SECONDS = 0.005, 0.5


def step(text: str) -> str:
    """One step of a path, which dots alone would not be."""
    return quote(text, safe="@").replace(".", "%2E")


class Connection:
    def __init__(self, http: httpx.Client, retries: int, progress: bool | None) -> None:
        self.http, self._retries = http, retries
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._shows_progress = is_watched if progress is None else progress

    def send(self, method: str, path: str, body: Body = dict, **headers: str) -> httpx.Response:
        """Every request of the client may be made twice with no harm."""
        for attempt in count():
            arguments, asked = body(), ""
            arguments["headers"] = arguments.get("headers", {}) | headers
            try:
                response = self.http.request(method, path, **arguments)
            except httpx.TransportError as error:
                failure: Error = UnavailableError(
                    f"{self.http.base_url.copy_with(userinfo=b'')} can't be reached: {error!r}"
                )
            else:
                if response.is_success:
                    _warn_if_stale(response)
                    return response
                failure, asked = _error_of(response), response.headers.get("retry-after", "")
            self._pause_or_raise(failure, attempt, asked)
        raise AssertionError

    def _pause_or_raise(self, failure: Error, attempt: int, asked: str = "") -> None:
        if attempt >= self._retries or (failure.status or 503) not in _RETRIED:
            raise failure
        if attempt == _QUIET_TRIES:
            logging.getLogger("logitd").warning("%s. Trying again", failure)
        own = min(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10), _LONGEST_PAUSE_SECONDS)
        pause = max(own, int(asked) if asked.isdecimal() else 0)
        time.sleep(min(pause, 60) * random.uniform(1, 1.25))

    def run(self, path: str, body: Body, **headers: str) -> tuple[dict[str, Any], str | None]:
        """The result of long work, and its job's id if it became one."""
        for attempt in count():
            response = self.send("POST", path, body, **headers)
            if response.status_code != 202:
                return response.json(), None
            job = self._follow(response.json()["job_id"], path.rpartition("/")[2])
            if job["status"] == "done":
                return job["result"], job["job_id"]
            if job["status"] == "cancelled":
                raise Error(f"the job {job['job_id']} was cancelled")
            self._pause_or_raise(error_for(job["error"]["status"], job["error"]["detail"]), attempt)
        raise AssertionError

    def _follow(self, job_id: str, title: str) -> dict[str, Any]:
        from tqdm import tqdm

        started, layout = time.monotonic(), "{desc} {percentage:3.0f}% |{bar}| {elapsed}"
        try:
            with tqdm(
                desc=title,
                total=1,
                bar_format=layout,
                delay=0.5,
                leave=False,
                disable=not self._shows_progress,
            ) as bar:
                while True:
                    pause = max((time.monotonic() - started) / 20, _POLL_SECONDS[0])
                    time.sleep(min(pause, _POLL_SECONDS[1]))
                    job: dict[str, Any] = self.send("GET", f"jobs/{job_id}").json()
                    if job["status"] not in ("queued", "running"):
                        return job
                    bar.update(job["progress"] - bar.n)
        except KeyboardInterrupt:
            with suppress(httpx.TransportError):
                self.http.delete(f"jobs/{job_id}", timeout=5)
            raise


def _warn_if_stale(response: httpx.Response) -> None:
    """The message has no number, so that Python shows it once and not for each prediction."""
    if "x-stale-seconds" in response.headers:
        message = "the server has lost its store, so its model may have been replaced or deleted"
        warn([{"code": "stale", "message": message}])


def _error_of(response: httpx.Response) -> Error:
    """A proxy's own refusal has no detail."""
    with suppress(ValueError, KeyError, TypeError):
        return error_for(response.status_code, response.json()["detail"])
    return error_for(
        response.status_code, [{"msg": f"HTTP {response.status_code}: {response.text[:200]}"}]
    )
