"""Looks for holes: boxes that would hold many normal rows if the columns were independent.

A row can be odd in several columns together and in no fewer. Each column of such a hole already
thins the rows that the others keep, and the beam follows that thinning.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Floats, Ints
from sapwood.search.kernels.jit import inner, leaf, popcount
from sapwood.search.reasons.sides import Sides

_INHERITED = 0.1  # were it more, one dependent pair with any third side would fill the beam


class Beam(NamedTuple):
    paths: Ints  # [state, depth]: which sides make each box
    rows: Bits
    counts: Ints
    expected: Floats  # rows in the box, were the columns independent
    thinning: Floats  # how unlikely it is to hold so few, as a log
    parents: Ints  # each box without its last side, as a state of the beam before
    signatures: Ints  # the same for boxes that differ only in how loose their sides are


@inner
def new_beam(width: int, depth: int, words: int) -> Beam:
    return Beam(
        np.empty((width, depth), dtype=np.int64),
        np.empty((width, words), dtype=np.uint64),
        np.empty(width, dtype=np.int64),
        np.empty(width),
        np.empty(width),
        np.empty(width, dtype=np.int64),
        np.empty(width, dtype=np.int64),
    )


@leaf
def _signature(sides: Sides, side: int) -> int:
    key: int = 2 * int(sides.boxes[side, 0]) + (sides.boxes[side, 1] == -np.inf) + 1
    return (key * 2654435761) ** 2 >> 8


@inner
def start_beam(sides: Sides, usable: Ints, depth: int) -> Beam:
    beam = new_beam(len(usable), depth, sides.rows.shape[1])
    for state, side in enumerate(usable):
        beam.paths[state, 0], beam.counts[state] = side, sides.counts[side]
        beam.expected[state], beam.thinning[state] = sides.counts[side], 0.0
        beam.signatures[state] = _signature(sides, side)
        for word in range(beam.rows.shape[1]):
            beam.rows[state, word] = sides.rows[side, word]
    return beam


@leaf
def deepen(
    sides: Sides,
    usable: Ints,
    sample: int,
    beam: Beam,
    size: int,
    depth: int,
    grown: Beam,
    hole: Ints,
    least_merit: float,
) -> tuple[int, float]:
    """Add each side to each box of `depth` sides, and keep the most thinned in `grown`.

    Write the path of the best hole. Return the size of `grown`, and the
    hole's merit: the rows it should hold for each that it does, plus one. Given a `least_merit`,
    a glance at some rows rules out most boxes, and `grown` is of no use.
    """
    width, words = len(grown.counts), beam.rows.shape[1]
    filled, weakest, merit = 0, 0, -1.0
    for state in range(size):
        kept, rows = beam.counts[state], beam.rows[state]
        glance = rows[: words // 8]
        for side in usable[state + 1 if depth == 1 else 0 :]:
            repeated = False
            for earlier in beam.paths[state, :depth]:
                repeated |= sides.boxes[earlier, 0] == sides.boxes[side, 0]
            if repeated:
                continue
            share = sides.counts[side] / sample
            expected = beam.expected[state] * share
            if least_merit and expected < least_merit * (1 + _shared(glance, sides.rows[side])):
                continue
            count = _shared(rows, sides.rows[side])
            if expected / (1 + count) > merit:
                merit = expected / (1 + count)
                _extend_path(beam.paths[state], depth, side, hole)
            lack = kept * share - count
            variance = kept * share * (1 - share) * (1 - kept / sample)
            thinning = _INHERITED * beam.thinning[state] + lack * abs(lack) / (2 * variance + 1)
            if count == 0 or (filled == width and thinning <= grown.thinning[weakest]):
                continue
            signature = beam.signatures[state] + _signature(sides, side)
            place = filled if filled < width else weakest
            for other in range(filled):
                place = other if grown.signatures[other] == signature else place
            if place < filled and thinning <= grown.thinning[place]:
                continue
            filled += place == filled
            _extend_path(beam.paths[state], depth, side, grown.paths[place])
            grown.parents[place], grown.counts[place], grown.signatures[place] = (
                state,
                count,
                signature,
            )
            grown.expected[place], grown.thinning[place] = expected, thinning
            for other in range(filled):
                weakest = other if grown.thinning[other] < grown.thinning[weakest] else weakest
    for place in range(filled):
        for word in range(words):
            grown.rows[place, word] = (
                beam.rows[grown.parents[place], word] & sides.rows[grown.paths[place, depth], word]
            )
    return filled, merit


@leaf
def _extend_path(path: Ints, depth: int, side: int, target: Ints) -> None:
    for at in range(depth):
        target[at] = path[at]
    target[depth] = side


@leaf
def tightest_pair(sides: Sides, usable: Ints, path: Ints) -> int:
    """Write the one or two sides that together keep the fewest rows, and return how many."""
    size, fewest, widest = 0, np.inf, 0
    for at, side in enumerate(usable):
        if sides.counts[side] < fewest:
            path[0], size, fewest = side, 1, sides.counts[side]
        for other in usable[: at if len(path) > 1 else 0]:
            if sides.boxes[other, 0] != sides.boxes[side, 0]:
                count = _shared(sides.rows[side], sides.rows[other])
                expected = sides.counts[side] * sides.counts[other]
                if count < fewest or (count == fewest and size == 2 and expected > widest):
                    path[0], path[1], size, fewest, widest = side, other, 2, count, expected
    return size


@leaf
def _shared(rows: Bits, others: Bits) -> int:
    count = 0
    for word in range(len(rows)):
        count += popcount(rows[word] & others[word])
    return count
