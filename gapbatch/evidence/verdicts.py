"""From what each source's rows cover to its verdict, and from all verdicts to a layer's status.

Both steps are tables over sets of flags, so that any number of slots costs one lookup.
"""

from functools import cache

import numpy as np

from gapbatch.core.spans import Array
from gapbatch.core.vocabulary import LAYERS, Layer
from gapbatch.evidence.statements import BLANKET, CONFLICT, DOUBT, EXCEPTION

# What one source's rows do to a slot. The first four need the whole slot, the last two any overlap.
COVERS_BLANKET, COVERS_BY_NAME, COVERS_EXCEPTION, COVERS_CONFLICT = 1, 2, 4, 8
TOUCHES_EXCEPTION, TOUCHES_DOUBT = 16, 32
IS_INDEPENDENT = 64

# What the sources say of a slot. A strong verdict names the instrument, or is independent.
SAYS_BLANKET, SAYS_EXCEPTION, SAYS_CONFLICT = 1, 2, 4
STRONG_BLANKET, STRONG_EXCEPTION = 8, 16
IN_DOUBT, PARTLY_HALTED = 32, 64
_FLAG_SETS = range(128)


def _verdict(layer: Layer, rows: int) -> int:
    independent = bool(rows & IS_INDEPENDENT)
    partly = PARTLY_HALTED * bool(layer.name == "halt" and rows & TOUCHES_EXCEPTION)
    if rows & COVERS_CONFLICT:
        return SAYS_CONFLICT
    if rows & (COVERS_EXCEPTION if layer.exception_needs_whole_slot else TOUCHES_EXCEPTION):
        return SAYS_EXCEPTION | STRONG_EXCEPTION * independent
    if rows & TOUCHES_DOUBT:
        return IN_DOUBT | partly
    if rows & COVERS_BLANKET:
        return SAYS_BLANKET | STRONG_BLANKET * bool(independent or rows & COVERS_BY_NAME) | partly
    return partly


def _status(layer: Layer, said: int) -> int:
    if said & SAYS_CONFLICT:
        return CONFLICT
    if said & SAYS_BLANKET and said & SAYS_EXCEPTION:
        # Halt lists are rarely complete, and a dependent source misses what the feed missed.
        yields = layer.name == "halt" or (layer.name == "activity" and said & STRONG_EXCEPTION)
        return EXCEPTION if yields and not said & STRONG_BLANKET else CONFLICT
    return EXCEPTION if said & SAYS_EXCEPTION else BLANKET if said & SAYS_BLANKET else DOUBT


@cache
def verdict_table() -> Array:
    """By layer and by what a source's rows cover: what the source says."""
    return np.array([[_verdict(layer, rows) for rows in _FLAG_SETS] for layer in LAYERS], np.uint8)


@cache
def status_table() -> Array:
    """By layer and by what all sources say: the index of the layer's status."""
    return np.array([[_status(layer, said) for said in _FLAG_SETS] for layer in LAYERS], np.int8)


def is_independent(said: Array, status: Array) -> Array:
    """Whether an independent source is among those that agree on the activity."""
    strong = np.array([STRONG_BLANKET, STRONG_EXCEPTION, 0, 0], np.uint8)
    independent: Array = said & strong[status] > 0
    return independent


def is_silent(said: Array) -> Array:
    """Whether no source speaks, so that an assumption may."""
    silent: Array = said & (SAYS_BLANKET | SAYS_EXCEPTION | SAYS_CONFLICT | IN_DOUBT) == 0
    return silent
