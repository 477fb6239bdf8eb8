"""A mock provider on this machine: GET /bars?symbol=&start=&end= returns minute bars as CSV.

It has every minute but one, and cuts each reply to two bars, as real providers cut long ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

MINUTE = timedelta(minutes=1)
NEVER_PUBLISHED = datetime.fromisoformat("2024-03-05T17:00Z")
REPLY_LIMIT = 2


def bars_csv(symbol: str, times: list[datetime]) -> str:
    rows = (f"{symbol},{time.isoformat()},10,11,9,10.5,100\n" for time in times)
    return "symbol,timestamp,open,high,low,close,volume\n" + "".join(rows)


def published(start: datetime, end: datetime) -> list[datetime]:
    times = (start + step * MINUTE for step in range((end - start) // MINUTE))
    return [time for time in times if time != NEVER_PUBLISHED]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        times = published(*(datetime.fromisoformat(query[name]) for name in ("start", "end")))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bars_csv(query["symbol"], times[:REPLY_LIMIT]).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[str]:
    """Serve on a free loopback port, and yield the address."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
