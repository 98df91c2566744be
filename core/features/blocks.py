"""Rows with their design matrix: what every pass of a solver works on."""

from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.partitions import cuts
from logitd.core.data.rows import Rows, joined_rows
from logitd.core.features.design import Design

Block = Rows[Design]


def logits(block: Block, coef: Floats) -> Floats:
    result = block.x.times(coef)
    if block.offset is not None:
        result += block.offset
    return result


def joined(blocks: list[Block]) -> Block:
    """The blocks as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    design = replace(
        first.x,
        dense=np.concatenate([block.x.dense for block in blocks]),
        index=np.concatenate([block.x.index for block in blocks], axis=1),
    )
    return joined_rows(blocks, design)


def regrouped(blocks: list[Block]) -> list[Block]:
    """The same rows in fewer blocks, of the usual size."""
    size = sum(map(len, blocks))
    count = len(cuts(size, blocks[0].x.head + len(blocks[0].x.factors)))
    groups = np.array_split(np.arange(len(blocks)), min(count, len(blocks)))
    return [joined([blocks[i] for i in group]) for group in groups]
