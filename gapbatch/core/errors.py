"""The one error that users can correct, and helpers that word it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from gapbatch.core.redaction import redacted


class InputError(ValueError):
    """Input the user can correct: what is wrong, and what to do about it."""

    def __init__(self, problem: str, fix: str) -> None:
        problem, fix = redacted(problem), redacted(fix)
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\nFix: {self.fix}"


def bad_cell(file: str, column: str, row: int, value: object, fix: str) -> InputError:
    """An error about one cell; `row` counts data rows from zero."""
    found = "an empty cell" if value is None else repr(value).splitlines()[0][:80]
    return InputError(f"{file}: column {column!r}, data row {row + 1}: found {found}.", fix)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known words, or nothing if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = [spellings[match] for match in get_close_matches(word.lower(), spellings, n=3)]
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")


@contextmanager
def needing_temporary_room() -> Iterator[None]:
    """Around any writing to the temporary folder."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to the temporary folder: {error.strerror or first_line(error)}.",
            "free some space, or set TMPDIR to another folder.",
        ) from None


@contextmanager
def needing_extra(extra: str, problem: str) -> Iterator[None]:
    """Around the import of a library that only an extra installs."""
    try:
        yield
    except ImportError:
        raise InputError(problem, f"install gapbatch with its '{extra}' extra.") from None
