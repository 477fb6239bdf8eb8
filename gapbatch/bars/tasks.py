"""A scan's tasks: several small files at a time, or one piece of a large one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gapbatch.bars.collapse import Block, collapse_piece
from gapbatch.bars.guard import Guard
from gapbatch.bars.reading import Reading
from gapbatch.sources.containers import pieces
from gapbatch.sources.locate import Input
from gapbatch.sources.pieces import Piece

_TASK_BYTES = 4 << 20
_TASK_FILES = 32
# A piece's input and its number in that, with its blocks.
Collapsed = tuple[int, int, list[Block]]


class Task(NamedTuple):
    """`first` is the index of the first input. A piece comes with its number."""

    first: int
    files: Sequence[Input] = ()
    piece: tuple[int, Piece] | None = None


def plan_tasks(inputs: Sequence[Input], reading: Reading) -> Iterator[Task]:
    first = size = 0
    for index, source in enumerate(inputs):
        large = source.frame is not None or source.size > _TASK_BYTES
        if index > first and (
            large or size + source.size > _TASK_BYTES or index - first == _TASK_FILES
        ):
            yield Task(first, inputs[first:index])
            first, size = index, 0
        size += source.size
        if large:
            yield from (
                Task(index, piece=piece) for piece in enumerate(pieces(source, reading.vocabulary))
            )
            first, size = index + 1, 0
    if first < len(inputs):
        yield Task(first, inputs[first:])


def run_task(task: Task, reading: Reading) -> tuple[list[Collapsed], Guard | None]:
    """Whole files are judged here too. The pieces of a large one are judged together, later."""
    if task.piece:
        number, piece = task.piece
        return [(task.first, number, collapse_piece(piece, reading))], None
    collapsed = [
        (index, number, collapse_piece(piece, reading))
        for index, source in enumerate(task.files, task.first)
        for number, piece in enumerate(pieces(source, reading.vocabulary))
    ]
    guard = Guard(reading)
    guard.observe(block for _, _, blocks in collapsed for block in blocks)
    guard.judge_file()
    return collapsed, guard
