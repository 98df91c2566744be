"""Replies as Python objects: dicts, whose fields are attributes too."""

import html
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from logitd.library.errors import Error, NotFoundError
from logitd.library.summary import summary_text


class Result(dict[str, Any]):
    """A reply. If it has a report, a notebook shows that."""

    def __init__(
        self,
        fields: Mapping[str, Any] = MappingProxyType({}),
        report: Callable[[], str] | None = None,
    ) -> None:
        super().__init__(fields)
        self._report = report

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __reduce__(self) -> tuple[type[Result], tuple[dict[str, Any]]]:
        """A copy leaves the connection behind."""
        return type(self), (dict(self),)

    def report(self) -> str:
        """A self-contained HTML page."""
        if self._report is None:
            raise NotFoundError(
                "only a saved model, a cross-validation and an evaluation have a report"
            )
        return self._report()

    def _repr_html_(self) -> str | None:
        """In a frame, so that the report's styles and the notebook's leave each other alone."""
        try:
            page = html.escape(self.report())
        except Error:
            return None
        style = "width:100%;height:44rem;border:0"
        return f'<iframe srcdoc="{page}" sandbox="allow-downloads" style="{style}"></iframe>'


class Model(Result):
    """What `/fit` replies. It prints as R's summary does."""

    def __repr__(self) -> str:
        return summary_text(self)
