"""Plain text: aligned tables and counts. Users' text is never read as markup."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(value: object) -> str:
    """Control characters are spelt out, so that a name cannot drive the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def table_lines(rows: Iterable[Sequence[object]], indent: str = "  ") -> list[str]:
    """Aligned columns. Whole numbers go to the right, with separators."""
    cells = [
        [
            (f"{c:,}", True) if type(c) is int else (harmless("" if c is None else c), False)
            for c in row
        ]
        for row in rows
    ]
    widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    return [
        (
            indent
            + "  ".join(
                text.rjust(width) if right else text.ljust(width)
                for (text, right), width in zip(row, widths, strict=True)
                if width
            )
        ).rstrip()
        for row in cells
    ]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"
