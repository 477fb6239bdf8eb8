"""What kind of row each bar or trade is."""

from collections.abc import Collection, Mapping
from functools import cache

import polars as pl

from gapbatch.bars.headers import PRICES

KIND = pl.Enum(
    [
        # Valid, with volume or without a volume column.
        "traded",
        # Valid at zero volume, or a trade that can make no bar.
        "quiet",
        # Quiet, and flat.
        "filler",
        "invalid",
        # Trades that fall exactly on the start of the time in which they are counted.
        "traded_on_the_dot",
        "quiet_on_the_dot",
        # Traded with all prices at zero. Reading settles it as traded or invalid.
        "at_zero",
        # Dropped on reading: rows without prices, and rows that were not knowable at the cutoff.
        "void",
        "withheld",
    ]
)
# Adjusting for splits and dividends can leave a price a rounding error outside its range.
_ROUNDING = 1e-9
# A thin contract settles by its neighbours, which may have moved far since it last traded.
_SETTLEMENT = 0.25
# Databento writes 2^63 - 1 for a price that is not defined. As a float, it is rounded.
_UNDEFINED = 9.2e18

Values = Mapping[str, pl.Expr]


@cache
def kind(name: str) -> pl.Expr:
    return pl.lit(name, KIND)


def is_kind(*names: str) -> pl.Expr:
    return pl.any_horizontal(pl.col("kind") == kind(name) for name in names)


def row_kind(values: Values, settled: bool = False) -> pl.Expr:
    """Each row's kind, from whichever prices and volume there are.

    The close of a `settled` bar need only be near its range.
    """
    prices = [values[name] for name in PRICES if name in values]
    volume = values.get("volume", pl.lit(1))
    no_prices = pl.all_horizontal(map(_is_undefined, prices)) if prices else pl.lit(False)
    flat = pl.all_horizontal(len(prices) > 1, *(price == prices[0] for price in prices[1:]))
    # Where there are no prices, the volume is all that a row says.
    bad_volume = (volume < 0) | (is_blank(volume) & (not prices))
    has_volume = (volume > 0) & volume.is_not_nan()
    # A lone price may be a rate or a spread, and truly zero.
    all_zero = pl.all_horizontal(len(prices) > 1, *(price == 0 for price in prices))
    has_a_price = prices[0] != 0 if prices else True
    sound = _is_sound(values, _ROUNDING)
    if settled:
        traded = {name: value for name, value in values.items() if name != "close"}
        sound = _is_sound(traded, _ROUNDING) & _is_sound(values, _SETTLEMENT)
    unsound = ~sound.fill_null(False) | all_zero
    return (
        # Nearly all rows stop at the first test, so it is a cheap one.
        pl.when(_is_sound(values, 0) & has_volume & has_a_price).then(kind("traded"))
        .when(all_zero & has_volume).then(kind("at_zero"))
        .when(no_prices).then(kind("void"))
        .when(unsound | bad_volume).then(kind("invalid"))
        .when(has_volume).then(kind("traded"))
        .when(flat & (volume == 0)).then(kind("filler"))
        .otherwise(kind("quiet"))
    )  # fmt: skip


def is_blank(value: pl.Expr) -> pl.Expr:
    return value.is_nan().fill_null(True)


def _is_undefined(price: pl.Expr) -> pl.Expr:
    # NaN counts as above every number.
    return (price >= _UNDEFINED).fill_null(True)


def _is_sound(values: Values, slack: float) -> pl.Expr:
    """Whether the prices are all there, and open and close lie within low and high."""
    if not {"low", "high"} <= values.keys():
        return pl.all_horizontal(
            True, *(values[n].abs() < _UNDEFINED for n in PRICES if n in values)
        )
    low, high = values["low"], values["high"]
    if slack:
        low, high = low - low.abs() * slack, high + high.abs() * slack
    inner = [values[name] for name in ("open", "close") if name in values] or [low]
    # A high that is defined rules out NaN among the others.
    within = ((low <= price) & (price <= high) for price in inner)
    return pl.all_horizontal(*within, high < _UNDEFINED, low > -_UNDEFINED)


def digest(columns: Collection[str]) -> pl.Expr:
    """Equal for rows whose prices and volume are equal. `columns` are those that the rows have."""
    values = ((pl.col(n) if n in columns else pl.lit(None)).alias(n) for n in (*PRICES, "volume"))
    # Rounding to 32 bits would hide a small correction, so only the last digits are dropped.
    return pl.struct(v.cast(pl.Float64).fill_nan(None).round_sig_figs(13) for v in values).hash()
