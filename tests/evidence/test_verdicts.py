import polars as pl
import pytest

from gapbatch.core.schemas import LAYER
from gapbatch.evidence.verdicts import (
    MARKS,
    VOTES,
    is_independent,
    layer_stance,
    votes,
    with_verdict,
)

BLANKET = "covers_blanket"
NAMED_BLANKET = "covers_blanket covers_by_name"
EXCEPTION = "covers_exception touches_exception"
CONFLICT = "covers_conflict touches_doubt"


def verdicts(layer, *sources):
    """Each source is the names of its marks, and `independent` if it is."""
    rows = [{name: name in said.split() for name in (*MARKS, "independent")} for said in sources]
    return with_verdict(pl.DataFrame(rows).with_columns(layer=pl.lit(layer, LAYER)))


def tallied(layer, *sources):
    cast = verdicts(layer, *sources).select("layer", **votes())
    return cast.group_by("layer").agg(pl.col(VOTES).any())


ONE_SOURCE = {
    "silence": ("heartbeat", "", None),
    "a blanket": ("heartbeat", BLANKET, "blanket"),
    "any loss outranks the blanket": ("heartbeat", f"{BLANKET} touches_exception", "exception"),
    "any gap counts": ("sequence", "touches_exception", "exception"),
    "any trade counts": ("activity", "touches_exception", "exception"),
    "a whole halt": ("halt", EXCEPTION, "exception"),
    "part of a halt": ("halt", "touches_exception", None),
    "part of a halt under a blanket": ("halt", f"{BLANKET} touches_exception", "blanket"),
    "part of a closure": ("session", "touches_exception", None),
    "doubt spoils a blanket": ("sequence", f"{BLANKET} touches_doubt", "unknown"),
    "doubt yields to an exception": ("sequence", "touches_exception touches_doubt", "exception"),
    "a conflict outranks all": ("halt", f"{BLANKET} {EXCEPTION} {CONFLICT}", "conflicting"),
}


@pytest.mark.parametrize(("layer", "marks", "expected"), ONE_SOURCE.values(), ids=list(ONE_SOURCE))
def test_one_source_s_verdict(layer, marks, expected):
    assert verdicts(layer, marks)["verdict"].item() == expected


def test_only_a_halt_that_decides_nothing_is_partial():
    found = verdicts(
        "halt", "touches_exception", EXCEPTION, f"touches_exception {CONFLICT}", BLANKET
    )
    assert found["partly_halted"].to_list() == [True, False, False, False]
    assert verdicts("session", "touches_exception")["partly_halted"].to_list() == [False]


SEVERAL_SOURCES = {
    "all are silent": ("heartbeat", ["", ""], None),
    "two agree": ("heartbeat", [BLANKET, BLANKET], "blanket"),
    "two differ": ("heartbeat", [BLANKET, "touches_exception"], "conflicting"),
    "calendars differ": ("session", [BLANKET, EXCEPTION], "conflicting"),
    "doubt alone": ("sequence", ["touches_doubt", ""], "unknown"),
    "doubt yields to another's blanket": ("sequence", ["touches_doubt", BLANKET], "blanket"),
    "one conflict spoils all": ("halt", [CONFLICT, EXCEPTION, EXCEPTION], "conflicting"),
    "a halt list may be incomplete": ("halt", [BLANKET, EXCEPTION], "exception"),
    "a denial by name conflicts": ("halt", [NAMED_BLANKET, EXCEPTION], "conflicting"),
    "a halt by name is no denial": ("halt", [BLANKET, f"{NAMED_BLANKET} {EXCEPTION}"], "exception"),
}


@pytest.mark.parametrize(
    ("layer", "sources", "expected"), SEVERAL_SOURCES.values(), ids=list(SEVERAL_SOURCES)
)
def test_several_sources_votes(layer, sources, expected):
    assert tallied(layer, *sources).select(layer_stance()).item() == expected


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([BLANKET], ("blanket", False)),
        (["touches_exception"], ("exception", False)),
        ([BLANKET, f"{BLANKET} independent"], ("blanket", True)),
        ([BLANKET, "touches_doubt independent"], ("blanket", False)),
        ([BLANKET, "touches_exception independent"], ("exception", True)),
        ([BLANKET, "touches_exception"], ("conflicting", False)),
        ([f"{BLANKET} independent", "touches_exception"], ("conflicting", False)),
        ([f"{BLANKET} independent", "touches_exception independent"], ("conflicting", False)),
    ],
)
def test_activity_is_independent_only_if_an_independent_source_agrees(sources, expected):
    agreed = tallied("activity", *sources).with_columns(stance=layer_stance())
    assert agreed.select("stance", independent=is_independent(pl.col("stance"))).row(0) == expected
