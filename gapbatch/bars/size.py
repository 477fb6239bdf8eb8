"""Inferring the bar size from the spacing of stamps."""

from collections import Counter

from gapbatch.core.clock import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK

Spacings = Counter[int]
USUAL_SIZES = (
    *(hours * HOUR for hours in (12, 8, 6, 4, 3, 2, 1)),
    *(minutes * MINUTE for minutes in (30, 15, 10, 5, 3, 2, 1)),
    *(seconds * SECOND for seconds in (30, 15, 10, 5, 1)),
)
# Daylight saving and half days move a daily bar's stamp by a few hours.
_ABOUT_A_DAY = 20 * HOUR


def commonest(spacings: Spacings) -> int:
    """Of those that tie, the least."""
    return max(sorted(spacings), key=spacings.__getitem__)


def _in_days(spacings: Spacings) -> Spacings:
    days: Spacings = Counter()
    for gap, count in spacings.items():
        days[round(gap / DAY)] += count
    return days


def _week_or_month(spacings: Spacings) -> int | None:
    """Holidays move a stamp by a few days, and lost bars leave several times the usual gap."""
    days = _in_days(spacings)
    for size, length, slack in ((MONTH, 30.4, 4), (WEEK, 7, 1)):
        steps = {gap: round(gap / length) for gap in days}
        fitting = [gap for gap in days if steps[gap] and abs(gap - steps[gap] * length) <= slack]
        single = sum(days[gap] for gap in fitting if steps[gap] == 1)
        if (
            single >= max(2, days.total() / 3)
            and sum(days[gap] for gap in fitting) > 0.6 * days.total()
        ):
            return size
    return None


def other_period(spacings: Spacings) -> str | None:
    """Words for bars that come at a steady period of days which cannot be checked."""
    days = _in_days(spacings)
    if not days or (usual := commonest(days)) < 2 or _week_or_month(spacings):
        return None
    steady = sum(count for gap, count in days.items() if abs(gap - usual) <= usual / 10)
    if steady < max(2 if usual > 80 else 5, 0.7 * days.total()):
        return None
    names = {3: "quarterly", 6: "half-yearly", 12: "yearly"}
    return names.get(round(usual / 30.4), f"{usual} days apart")


def infer_size(spacings: Spacings) -> int | None:
    """The size that these gaps between an instrument's stamps show, if any."""
    short = Counter({gap: count for gap, count in spacings.items() if gap < _ABOUT_A_DAY})
    total = short.total()
    if not spacings or total * 20 <= spacings.total():
        return _week_or_month(spacings) or (DAY if spacings and min(spacings) < 6 * DAY else None)

    def share_of_multiples(size: int) -> float:
        return sum(count for gap, count in short.items() if gap % size == 0) / total

    # Clipped slots and lunch breaks leave odd gaps in dense data; thin data has only multiples.
    usual = commonest(short)
    odd_gaps_expected = usual >= 30 * MINUTE and short[usual] * 2 >= total
    fits = share_of_multiples(usual) >= (0.6 if odd_gaps_expected else 0.9)
    if fits and usual % SECOND == 0 and (short[usual] > 2 or usual in USUAL_SIZES):
        return usual
    return next((size for size in USUAL_SIZES if share_of_multiples(size) >= 0.9), None)


def plain_size(spacings: Spacings) -> int | None:
    """The size, only where the stamps are so regular that thin trading cannot explain it."""
    size = infer_size(spacings)
    if size and size > DAY:
        return size if spacings.total() >= 10 else None
    if size == DAY:
        regular = sum(count for gap, count in spacings.items() if gap < 5 * DAY)
        return DAY if regular >= 10 and spacings[DAY] * 2 > spacings.total() else None
    within_a_day = sum(count for gap, count in spacings.items() if gap < 12 * HOUR)
    return size if size and spacings[size] >= max(5, 0.9 * within_a_day) else None
