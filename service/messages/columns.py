"""The reply of /columns."""

from pydantic import Field

from logitd.core.limits import Limits
from logitd.core.schema import Strict
from logitd.readers.frame import Frame
from logitd.service.messages.requests import DataFields


class ColumnList(Strict):
    columns: list[str]
    rows: int
    labels: dict[str, list[str]] = Field(description="The values of each column that has few")


def column_list(frame: Frame, request: DataFields, limits: Limits) -> ColumnList:
    from logitd.readers.cells import few_values

    limits.check_table(frame.rows, len(frame.names))
    found = {name: few_values(name, frame.load(i).values) for i, name in enumerate(frame.names)}
    labels = {name: values for name, values in found.items() if values}
    return ColumnList(columns=list(frame.names), rows=frame.rows, labels=labels)
