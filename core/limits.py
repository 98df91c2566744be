"""Sizes past which work is refused, before anything is allocated for it."""

from collections.abc import Iterable
from dataclasses import dataclass

from logitd.core.errors import InputError, TooLargeError, quoted

_BINS_PER_COLUMN = 100


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 2**30
    max_cells: int = 250_000_000
    max_columns: int = 5_000
    max_levels: int = 2_000
    max_iterations: int = 1_000_000
    max_folds: int = 1_000
    max_name_length: int = 1_000
    max_scored_levels: int = 1_000_000
    max_text_length: int = 100_000

    def check_table(self, rows: int, columns: int) -> None:
        self.check_columns(columns)
        self.check_cells(rows, columns)

    def check_cells(self, rows: int, columns: int) -> None:
        # Each row also costs a sign, a logit and so on, whatever its width.
        if rows * max(columns, 8) > self.max_cells:
            raise TooLargeError(
                f"{rows:,} rows of {columns:,} columns pass the limit of {self.max_cells:,} cells "
                "(max_cells; a row counts as at least 8). Send fewer, or fit from a `source`"
            )

    def check_columns(self, columns: int) -> None:
        if columns > self.max_columns:
            raise InputError(
                f"{columns:,} columns pass the limit of {self.max_columns:,} (max_columns). "
                "Use fewer features, levels or interactions",
                "features",
            )

    def check_bins(self, bins: int) -> None:
        if bins > (most := _BINS_PER_COLUMN * self.max_columns):
            raise InputError(
                f"the shapes would have {bins:,} bins, past the limit of {most:,} "
                f"({_BINS_PER_COLUMN} times max_columns). Use fewer features, levels or pairs",
                "shapes",
            )

    def check_levels(self, column: str, levels: int) -> None:
        if levels > self.max_levels:
            raise InputError(
                f"column {quoted(column)} has more than {self.max_levels:,} levels (max_levels). "
                "Merge its rare levels, list it in `exclude`, or send the rows with `shapes` "
                "and no `max_bins`",
                "features",
            )

    def check_scored_levels(self, column: str, levels: int) -> None:
        if levels > self.max_scored_levels:
            message = f"column {quoted(column)} has more than {self.max_scored_levels:,} levels"
            raise InputError(f"{message} (max_scored_levels). Merge its rare levels", "features")

    def check_lengths(self, texts: Iterable[str], what: str) -> None:
        if len(longest := max(texts, key=len, default="")) > self.max_name_length:
            raise InputError(
                f"{what}, {quoted(longest)}, has over {self.max_name_length:,} characters "
                "(max_name_length)"
            )

    def check_iterations(self, iterations: int) -> None:
        if iterations > self.max_iterations:
            raise InputError(
                f"max_iter passes the limit of {self.max_iterations:,} (max_iterations)",
                "solver",
                "max_iter",
            )

    def check_folds(self, folds: int) -> None:
        if folds > self.max_folds:
            raise InputError(
                f"{folds:,} folds, counting repeats, pass the limit of {self.max_folds:,} "
                "(max_folds)",
                "folds",
            )
