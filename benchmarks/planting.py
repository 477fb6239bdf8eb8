"""One session's planted causes. The truth is counted slot by slot, with no code of gapbatch."""

from collections import Counter

import numpy as np
import polars as pl

from benchmarks.sessions import MINUTE


def plant_session(
    opens: np.ndarray, names: pl.Series, liquidity: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[tuple], Counter]:
    """Return the session's bar mask, trade mask, evidence rows and class counts."""
    count, width = len(names), len(opens)
    first, end = int(opens[0]), int(opens[-1]) + MINUTE
    traded = rng.random((count, width), dtype=np.float32) < liquidity[:, None]
    traded[:, 0] = traded[0, -1] = True
    rows = [("halts", "halt", None, first, end, "inactive")]

    def incident(minutes: int) -> tuple[int, int]:
        start = int(opens[rng.integers(5, width - 40)]) + int(rng.integers(1, 60)) * 10**6
        return start, start + minutes * MINUTE

    def touched(start: int, stop: int) -> np.ndarray:
        return (opens < stop) & (opens + MINUTE > start)

    halted = np.zeros_like(traded)
    for who in rng.choice(count, max(1, count // 200), replace=False):
        start, stop = incident(5)
        halted[who] = (opens >= start) & (opens + MINUTE <= stop)
        rows.append(("halts", "halt", names[int(who)], start, stop, "active"))
    traded &= ~halted

    blind = fault = disputed = np.zeros(width, dtype=bool)
    rows.append(("monitor-a", "heartbeat", None, first, end, "healthy"))
    if rng.random() < 0.5:
        start, stop = incident(7)
        blind = touched(start, stop)
        rows.append(("sequencer", "sequence", None, first, start, "continuous"))
        rows.append(("sequencer", "sequence", None, stop, end, "continuous"))
    else:
        rows.append(("sequencer", "sequence", None, first, end, "continuous"))
    lost = np.zeros(width, dtype=bool)
    if rng.random() < 0.3:
        start, stop = incident(3)
        lost = touched(start, stop)
        rows.append(("monitor-a", "heartbeat", None, start, stop, "lost"))
    if rng.random() < 0.3:
        start, stop = incident(1)
        fault = touched(start, stop)
        rows.append(("sequencer", "sequence", None, start, stop, "gap"))
    if rng.random() < 0.3:
        start, stop = incident(4)
        disputed = touched(start, stop) & ~lost
        rows.append(("monitor-b", "heartbeat", None, start, stop, "lost"))
    fault = fault | lost

    dropped = rng.random((count, width), dtype=np.float32) < 0.0005
    dropped[:, 0] = False
    present = traded & ~dropped & ~fault
    left, counts = ~present, Counter(present=int(present.sum()))
    for name, applies in [
        ("expected_halt", halted),
        ("conflicting_evidence", disputed),
        ("feed_outage", fault),
        ("unknown", blind),
        ("inactive", ~traded),
        ("bar_builder_error", traded),
    ]:
        counts[name] = int((left & applies).sum())
        left = left & ~applies
    return present, traded, rows, counts
