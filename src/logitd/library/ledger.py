"""A name's ledger, as the client gives it."""

from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa

from logitd.core.data.spelling import spelled
from logitd.library.bodies import body_of, json_body
from logitd.library.connection import Connection, step
from logitd.library.errors import warn
from logitd.library.frames import Data, as_frame, as_table
from logitd.library.results import Result


class Ledger:
    """What `Client.ledger` gives. Frames are of pandas, or of Arrow where that is not installed."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._path = connection, f"names/{step(name)}"

    def _send(self, method: str, action: str, *body: Any) -> Any:
        return self._connection.send(method, f"{self._path}/{action}", *body)

    def put(self, **settings: Any) -> Result:
        """Start it, or change its settings. `resume=True` lets a broken side label again."""
        return _warned(self._send("PUT", "ledger", json_body(settings)).json())

    def status(self) -> Result:
        return _warned(self._send("GET", "ledger").json())

    def delete(self) -> None:
        """Stop it, and erase all its decisions."""
        self._send("DELETE", "ledger")

    def reviews(self, limit: int = 10) -> Data:
        """Borrow cases for 15 minutes: a frame of their ids and values."""
        reply = self._send("POST", "reviews", json_body({"limit": limit})).json()
        cases, column = reply.pop("cases"), reply["id"]
        names = dict.fromkeys(name for case in cases for name in case["values"] if name != column)
        columns = {column: [case["id"] for case in cases]}
        columns |= {name: [case["values"].get(name) for case in cases] for name in names}
        return as_frame(as_table(columns), reply)

    def outcomes(self, data: Data, y: Any = None, **fields: Any) -> Result:
        """`data` has the id's column, and the outcome's unless that is `y`."""
        return _warned(
            self._send(
                "POST", "outcomes", body_of(data, {"data_name": None, "y": y} | fields)
            ).json()
        )

    def take_back(self, case: object) -> None:
        """Remove a case's last outcome."""
        self._send("DELETE", f"outcomes/{_step(case)}")

    def decisions(self, **filters: Any) -> Data:
        """A frame. The filters are `since`, `until`, `version`, `label` and `outcome`."""
        import pyarrow.parquet as pq

        query = {
            k: v.isoformat() if isinstance(v, date) else v
            for k, v in filters.items()
            if v is not None
        }
        reply = self._send("GET", "decisions", partial(dict, params=query | {"format": "parquet"}))
        return as_frame(pq.read_table(pa.BufferReader(reply.content)), {})

    def decision(self, case: object) -> Result:
        """A case's latest decision, with its `history`."""
        return Result(self._send("GET", f"decisions/{_step(case)}").json())

    def erase(self, case: object) -> None:
        self._send("DELETE", f"decisions/{_step(case)}")


def _step(case: object) -> str:
    """pandas makes 7.0 of the id 7 in a column that has a gap."""
    return step(spelled(case) if isinstance(case, float) else str(case))


def _warned(reply: dict[str, Any]) -> Result:
    warn(reply["warnings"])
    return Result(reply)
