"""A fetch command that makes up its reply: provider.py INSTRUMENT START_MS END_MS OUT.csv

It imports little, so that the time of `recover` is mostly gapbatch's own.
"""

import sys
import time

MINUTE_MS = 60_000
# New York's regular hours in winter, in UTC.
OPEN, CLOSE = (14, 30), (21, 0)


def in_session(stamp_ms: int) -> bool:
    clock = time.gmtime(stamp_ms // 1000)
    return clock.tm_wday < 5 and OPEN <= (clock.tm_hour, clock.tm_min) < CLOSE


if __name__ == "__main__":
    instrument, start, end, out = sys.argv[1:]
    with open(out, "w") as reply:  # noqa: PTH123
        print("ticker,time,open,high,low,close,volume", file=reply)
        for stamp in filter(in_session, range(int(start), int(end), MINUTE_MS)):
            cents = stamp // MINUTE_MS % 97
            print(f"{instrument},{stamp},20.50,21.00,20.00,20.{cents:02},{100 + cents}", file=reply)
