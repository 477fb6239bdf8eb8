from dataclasses import dataclass

import pytest

from gapbatch import InputError
from gapbatch.sources.frames import frame_chunks
from gapbatch.sources.source import Source
from tests.support.making import HOLED, bars, runs, session, totals, xnys


@dataclass(frozen=True)
class Pages(Source):
    """Rows that come a page at a time, as from a database."""

    pages: tuple = ()

    def chunks(self, vocabulary, most_rows):
        yield from frame_chunks(self.origin, self.pages, most_rows)


def test_a_source_of_one_s_own_gives_bars():
    source = Pages("database", pages=(HOLED[:100], HOLED[100:]))
    assert runs(xnys(source)) == [("10:00", 2, "unknown"), ("15:59", 1, "unknown")]


def test_several_such_sources_are_all_read():
    sources = [Pages(symbol, pages=(bars(session(), symbol),)) for symbol in ("QQQ", "IWM")]
    assert totals(xnys([*sources, HOLED])) == (1170, 3)


def test_an_error_names_such_a_source_and_counts_rows_across_its_chunks():
    bad = bars(session()[100:], close="soon")
    with pytest.raises(InputError, match="database: column 'close', data row 101: found 'soon'"):
        xnys(Pages("database", pages=(bars(session()[:100]), bad)))
