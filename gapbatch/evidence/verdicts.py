"""From what each source's rows do to a slot to its verdict, and from all verdicts to a status."""

from functools import cache

import polars as pl

from gapbatch.core.schemas import STANCE
from gapbatch.core.vocabulary import LAYERS

# What one source's rows do to a slot. To cover is to hold for the whole slot.
MARKS = (
    "covers_blanket",
    "covers_by_name",
    "covers_exception",
    "covers_conflict",
    "touches_exception",
    "touches_doubt",
)
# What some sources say of a slot in one layer. Those of several sources add up by `any`. A strong
# verdict names the instrument, or is independent.
VOTES = (*STANCE.categories, "strong_blanket", "strong_exception", "partly_halted", "venue_halted")

_LAYER, _VERDICT = pl.col("layer"), pl.col("verdict")
_NEEDS_WHOLE_SLOT = [layer.name for layer in LAYERS if layer.exception_needs_whole_slot]


@cache
def stance(name: str) -> pl.Expr:
    return pl.lit(name, STANCE)


def with_verdict(marked: pl.DataFrame) -> pl.DataFrame:
    """One source's verdict from its MARKS, or null where it has none."""
    exception = (
        pl.when(_LAYER.is_in(_NEEDS_WHOLE_SLOT)).then("covers_exception")
        .otherwise("touches_exception")
    )  # fmt: skip
    verdict = (
        pl.when("covers_conflict").then(stance("conflicting"))
        .when(exception).then(stance("exception"))
        .when("touches_doubt").then(stance("unknown"))
        .when("covers_blanket").then(stance("blanket"))
    )  # fmt: skip
    return marked.with_columns(
        verdict=verdict,
        strong=pl.col("independent") | (pl.col("covers_by_name") & ~exception),
        partly_halted=(_LAYER == "halt")
        & pl.col("touches_exception")
        & ~(exception | pl.col("covers_conflict")),
    )


def votes(
    verdict: pl.Expr = _VERDICT,
    strong: str | bool = "strong",
    partly: str | bool = "partly_halted",
    shipped: str | bool = False,
) -> dict[str, pl.Expr]:
    """The VOTES of one verdict. A `shipped` halt has a vote of its own."""
    says = {name: verdict.eq_missing(stance(name)) for name in STANCE.categories}
    return says | {
        "exception": says["exception"] & ~pl.all_horizontal(shipped),
        "strong_blanket": pl.all_horizontal(says["blanket"], strong),
        "strong_exception": pl.all_horizontal(says["exception"], strong),
        "partly_halted": pl.all_horizontal(partly),
        "venue_halted": pl.all_horizontal(says["exception"], shipped),
    }


def layer_stance() -> pl.Expr:
    """A layer's status from all its VOTES, or null where no source speaks."""
    blanket, exception = pl.col("blanket"), pl.col("exception")
    # Halt lists are rarely complete, and a dependent source misses what the feed missed.
    incomplete = (_LAYER == "halt") | ((_LAYER == "activity") & pl.col("strong_exception"))
    blanket_yields = incomplete & ~pl.col("strong_blanket")
    return (
        pl.when("conflicting").then(stance("conflicting"))
        .when(blanket & exception & ~blanket_yields).then(stance("conflicting"))
        .when(exception).then(stance("exception"))
        .when(blanket).then(stance("blanket"))
        .when("unknown").then(stance("unknown"))
    )  # fmt: skip


def with_venue_halts(said: pl.Expr) -> pl.Expr:
    """A shipped halt explains an absence, unless the user's rows name the instrument or conflict.

    It accuses no bar: late prints and products on a borrowed calendar go on through one.
    """
    holds = pl.col("venue_halted") & ~pl.col("strong_blanket") & ~pl.col("conflicting")
    return pl.when(holds).then(stance("exception")).otherwise(said)


def is_independent(agreed: pl.Expr) -> pl.Expr:
    """Whether an independent source is among those that agree on the activity."""
    return (
        pl.when(agreed == "blanket").then("strong_blanket")
        .when(agreed == "exception").then("strong_exception")
        .otherwise(False)
    )  # fmt: skip
