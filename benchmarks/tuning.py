"""Cross-validate learned shapes on a folder of tables, to see what a change to the learner does.

    python -m benchmarks.tuning FOLDER --save before.json
    python -m benchmarks.tuning FOLDER --against before.json

Each CSV or Parquet file has its outcome in `y`, and may have its own folds in `fold`. A file of the
same name that ends in .json holds more fields for that table's request.
"""

import argparse
import os
import time
from pathlib import Path
from statistics import geometric_mean

import orjson

from benchmarks.harness import duration, header, row
from logitd.core.data.partitions import use_threads
from logitd.core.evaluation.crossval import cross_validate
from logitd.core.limits import Limits
from logitd.readers.assembly import training_data
from logitd.readers.files import file_frame
from logitd.readers.options import TableOptions, ValidationOptions


def held_out_loss(file: Path) -> tuple[float, float]:
    """With the seconds that the folds took."""
    frame, own = file_frame(file.read_bytes(), TableOptions(), Limits()), file.with_suffix(".json")
    fields = {"target": "y", "shapes": "auto", "fold_ids": "fold" if frame.has("fold") else None}
    fields |= orjson.loads(own.read_bytes()) if own.exists() else {}
    options = ValidationOptions.model_validate(fields)
    data, began = training_data(frame, options, Limits()), time.perf_counter()
    loss = cross_validate(data, options, Limits()).metrics.log_loss
    assert loss is not None
    return loss, time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--save", type=Path, help="keep the results in this file")
    parser.add_argument("--against", type=Path, help="compare with the results in this file")
    given = parser.parse_args()
    use_threads(os.cpu_count() or 1)
    earlier = orjson.loads(given.against.read_bytes()) if given.against else {}
    results, ratios = {}, []
    header("Table", "Loss", "Time", "Loss over earlier", "Time over earlier")
    for file in sorted([*given.folder.glob("*.csv"), *given.folder.glob("*.parquet")]):
        loss, seconds = results[file.stem] = held_out_loss(file)
        before = earlier.get(file.stem, (loss, seconds))
        ratios.append((loss / before[0], seconds / before[1]))
        row(file.stem, f"{loss:.5f}", duration(seconds), *(f"{each:.4f}" for each in ratios[-1]))
    means = map(geometric_mean, zip(*ratios, strict=True))
    row("Geometric mean", "", "", *(f"{each:.4f}" for each in means))
    if given.save:
        given.save.write_bytes(orjson.dumps(results))


if __name__ == "__main__":
    main()
