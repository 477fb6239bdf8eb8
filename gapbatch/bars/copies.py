"""Rows that copy the row before, as far as reading can tell. The pipeline judges the stretches."""

from itertools import combinations

import polars as pl

from gapbatch.bars.headers import PRICES
from gapbatch.bars.validity import Values, is_kind
from gapbatch.core.frames import changes, lookup, picked
from gapbatch.core.schemas import declare

# What a run of bars says of their values: the fingerprints of its first and its last row, whether
# each row is a copy of the one before it in its file, and the first row's `detail`.
LIKENESS = declare({"head": pl.UInt32, "tail": pl.UInt32, "copies": pl.Boolean, "detail": pl.UInt8})
# The more a bar says, the fewer copies of it are beyond chance. Real thin stocks print one round
# lot at one price for 20 minutes on end, and hardly ever the same range twice.
_COPIES_NEEDED = {
    "one price and no volume": None,
    "a range or a volume": 30,
    "a range and a volume": 6,
    "a range and an odd volume": 3,
    "part of a stretch that is known to be long enough": 1,
}
_RANGE_AND_VOLUME = list(_COPIES_NEEDED).index("a range and a volume")
_KNOWN_TO_BE_LONG = len(_COPIES_NEEDED) - 1
_ROUND_LOT = 100
_FEW_CONTRACTS = 10
# Made-up data often has a few odd rows among bars that are all the same.
_DIFFERENT_BARS = 4
# No sum of a few ticks at these weights cancels out.
_WEIGHTS = (2**0.5, 3**0.5, 5**0.5)
_ONE, _NONE = pl.lit(1, pl.UInt8), pl.lit(0, pl.UInt8)
_COUNT, _COPIES = pl.col("count"), pl.col("copies")


def fingerprint(values: Values) -> pl.Expr:
    """One number that is equal for equal bars. A hash of each row would take far longer."""
    first, *others = (values[name] for name in PRICES if name in values)
    prices = sum((price * weight for price, weight in zip(others, _WEIGHTS, strict=False)), first)
    # In a sum, a large volume would swallow a small price.
    volume = values.get("volume", pl.lit(0)).cast(pl.Float64).fill_null(0)
    return prices * (volume + _WEIGHTS[0])


def detail(values: Values, has_volume: pl.Expr) -> pl.Expr:
    """How much a bar says: its row of `_COPIES_NEEDED`."""
    has_range = values["high"] > values["low"] if {"high", "low"} <= values.keys() else None
    signs = [has_volume] if has_range is None else [has_volume, has_range]
    if has_range is not None and "volume" in values:
        volume = values["volume"]
        signs += [has_range & has_volume & (volume > _FEW_CONTRACTS) & (volume % _ROUND_LOT != 0)]
    first, *others = (pl.when(sign).then(_ONE).otherwise(_NONE) for sign in signs)
    return sum(others, first)


def can_show_copies(roles: set[str]) -> bool:
    """Whether bars with these columns ever say more than one price."""
    return {"high", "low"} <= roles or ("volume" in roles and not roles.isdisjoint(PRICES))


def has_many_trades() -> pl.Expr:
    """Whether a run's first bar has a range and a volume, which no single trade can give it."""
    return pl.col("detail").is_between(_RANGE_AND_VOLUME, _KNOWN_TO_BE_LONG, "left")


def copies_needed() -> pl.Expr:
    """How many copies in a row show a forward fill. Null where no number does."""
    return lookup(pl.Series(list(_COPIES_NEEDED.values())), "detail")


def compacted(runs: pl.DataFrame) -> pl.DataFrame:
    """The runs with fingerprints of half the width, for keeping."""
    if "head" not in runs:
        return runs
    return runs.with_columns(
        pl.when(end.is_not_null()).then(end.hash().cast(pl.UInt32, wrap_numerical=True))
        for end in map(pl.col, ("head", "tail"))
    )


def with_long_stretches(runs: pl.DataFrame) -> pl.DataFrame:
    """Judge stretches by their rows, for bars so wide that a session holds too few."""
    if "copies" not in runs or not runs["copies"].any():
        return runs
    length = _COUNT.sum().over(changes("member", "copies").cum_sum())
    known = pl.when(_COPIES & (length >= copies_needed())).then(pl.lit(_KNOWN_TO_BE_LONG, pl.UInt8))
    return runs.with_columns(detail=known.otherwise("detail"))


def moving(members: pl.DataFrame, runs: pl.DataFrame) -> pl.Series:
    """Whether each member's instrument changes several times running, or shows several bars."""
    moves = pl.repeat(False, members.height, eager=True)
    if "copies" not in runs:
        return moves
    # Most series show it in one run, or in a few that follow each other.
    heads = [pl.col("head").shift(n) for n in range(_DIFFERENT_BARS)]
    in_a_few_runs = pl.all_horizontal(
        pl.col("member") == pl.col("member").shift(_DIFFERENT_BARS - 1),
        *(one != other for one, other in combinations(heads, 2)),
    )
    shows = runs.select((~_COPIES & (_COUNT >= _DIFFERENT_BARS)) | in_a_few_runs).to_series()
    moves = moves.scatter(runs["member"].filter(shows).set_sorted().unique(), True)
    if moves.all():
        return moves
    in_doubt = runs["member", "head", "tail"].filter(~picked(moves, runs["member"]))
    bars = in_doubt.select(
        instrument=lookup(members["instrument"], "member"), bar=pl.concat_arr("head", "tail")
    ).explode("bar")
    different = bars.drop_nulls().group_by("instrument").agg(pl.n_unique("bar"))
    names = different.filter(pl.col("bar") >= _DIFFERENT_BARS)["instrument"]
    return moves | members["instrument"].is_in(names.implode())


def shows_trading(runs: pl.DataFrame, reports_volume: pl.Expr, moves: pl.Expr) -> pl.Expr:
    """Bars with volume or, in a series that reports none, with moving prices. No filler does."""
    traded = is_kind("traded") | (is_kind("quiet") & ~reports_volume)
    if "copies" not in runs:
        return traded
    return traded & ~(_COPIES & (moves | (pl.col("detail") == 0))).fill_null(False)
