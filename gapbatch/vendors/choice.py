"""From a job's `fetch` and `address` to a vendor."""

import re
from importlib import import_module

from gapbatch.core.errors import InputError, needing_extra
from gapbatch.vendors.alpaca import Alpaca
from gapbatch.vendors.exchanges import Exchange
from gapbatch.vendors.massive import Massive
from gapbatch.vendors.vendor import Vendor

_VENDORS: dict[str, type[Vendor]] = {"alpaca": Alpaca, "massive": Massive, "ccxt": Exchange}
_NAME = re.compile("alpaca(:sip|:iex|:otc)?|massive|ccxt(:.*)?")
_ADDRESS = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?/?")


def names_a_vendor(fetch: object) -> bool:
    """Not so `alpaca:fetch`, which is a function in the user's alpaca.py."""
    return isinstance(fetch, str) and bool(_NAME.fullmatch(fetch))


def chosen_vendor(fetch: str, address: str | None) -> Vendor:
    """Its library, its keys and its address are checked. Nothing is sent."""
    name, _, variant = fetch.partition(":")
    kind = _VENDORS[name]
    if address is not None and not _ADDRESS.fullmatch(address):
        raise InputError(
            "address is not just a scheme, a host and a port.",
            'write it as in address = "http://127.0.0.1:8080".',
        )
    with needing_extra(kind.extra, f"fetch: the library for {name} is not installed."):
        import_module(kind.module)
    return kind(variant, address and address.rstrip("/"))
