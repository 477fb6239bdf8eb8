"""S3-compatible object storage, configured by the usual AWS_* environment variables."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO

from gapbatch.core.errors import InputError, first_line
from gapbatch.core.redaction import redacted
from gapbatch.core.spelling import require_utf8
from gapbatch.sources.credentials import require_credentials

if TYPE_CHECKING:
    from obstore.store import S3Store

_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
# Either makes deltalake look for credentials through the AWS SDK.
_SDK_SWITCHES = ("AWS_FORCE_CREDENTIAL_LOAD", "AWS_S3_LOCKING_PROVIDER")


def is_remote(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def bucket_and_key(url: str) -> tuple["S3Store", str]:
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    if scheme != "s3" or "@" in rest.partition("/")[0] or ":" in bucket:
        raise InputError(
            f"A {scheme}:// address of this form is not supported.",
            "give a local path or s3://BUCKET/PATH, with credentials in AWS_* variables.",
        )
    require_credentials(url)
    environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with reporting(url):
        return _bucket(bucket, environment), key


@cache
def _bucket(name: str, environment: tuple[tuple[str, str], ...]) -> "S3Store":
    """One client for each bucket and environment, so that connections are reused."""
    from obstore.store import S3Store

    return S3Store(name, retry_config={"max_retries": 4})


def without_secrets(error: BaseException) -> Exception:
    text = str(error) or type(error).__name__
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        text = text.replace(secret, "***")
    return Exception(redacted(text))


@contextmanager
def reporting(url: str) -> Iterator[None]:
    """Word the client's errors, which can quote a signed request, without any credential."""
    from obstore.exceptions import AlreadyExistsError, BaseError

    try:
        yield
    except AlreadyExistsError:
        raise FileExistsError(url) from None
    except BaseError as error:
        raise InputError(
            f"{url}: {first_line(without_secrets(error))}.",
            "check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the credentials.",
        ) from None


def list_objects(url: str) -> list[tuple[str, int, str]]:
    """Address, size and version of the object at `url`, or of those below it."""
    bucket, key = bucket_and_key(url)
    root = "/".join(url.split("/")[:3])
    with reporting(url):
        found = bucket.list(key.rstrip("/") or None).collect()
        if not found and key and not key.endswith("/"):
            try:
                found = [bucket.head(key)]
            except FileNotFoundError:
                found = []
    return [(f"{root}/{item['path']}", item["size"], str(item["e_tag"])) for item in found]


def first_names(url: str) -> list[str]:
    """The first few names below an address, or none if the credentials may not list it."""
    from obstore.exceptions import BaseError

    bucket, key = bucket_and_key(url)
    with reporting(url):
        try:
            page = next(iter(bucket.list(key, chunk_size=100)), [])
        except BaseError as error:
            # A policy may grant one folder, and none of those around it.
            if "403 Forbidden" not in str(error):
                raise
            return []
    return [item["path"].removeprefix(f"{key}/") for item in page]


class _Object(io.RawIOBase):
    """obstore's ranged reader, with the methods that the standard library's readers call."""

    def __init__(self, url: str) -> None:
        from obstore import open_reader

        self._url = url
        with reporting(url):
            self._reader = open_reader(*bucket_and_key(url))

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._reader.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with reporting(self._url):
            data = self._reader.read(len(buffer))
        buffer[: len(data)] = memoryview(data)
        return len(data)


def open_object(url: str) -> BinaryIO:
    return io.BufferedReader(_Object(url))


def open_any(location: str, buffering: int = -1) -> BinaryIO:
    """An object or a local file."""
    if is_remote(location):
        return open_object(location)
    return open(location, "rb", buffering)  # noqa: PTH123


def scan_options(location: object) -> dict[str, Any]:
    """For polars to scan exactly the files that it is given, and ask the network nothing else.

    With a region, it does not look one up. It reads the other variables itself.
    """
    require_utf8(str(location))
    return {
        "glob": False,
        "hive_partitioning": False,
        "credential_provider": None,
        "storage_options": _storage_options(str(location)) if is_remote(location) else None,
    }


def delta_options(url: str) -> dict[str, str]:
    """For deltalake to find its credentials as the other clients do.

    Without an endpoint it turns to the AWS SDK, which asks the metadata address unbidden.
    """
    options = _storage_options(url)
    if switch := next((name for name in _SDK_SWITCHES if name in os.environ), None):
        raise InputError(
            f"{url}: {switch} would let deltalake ask the cloud's metadata address.",
            "unset it for gapbatch, which only reads the table.",
        )
    if endpoint := next(filter(None, map(os.environ.get, _ENDPOINTS)), None):
        return options | {"aws_endpoint": endpoint}
    endpoint = f"https://s3.{options['aws_region']}.amazonaws.com"
    return options | {"aws_endpoint": endpoint, "aws_virtual_hosted_style_request": "false"}


def _storage_options(url: str) -> dict[str, str]:
    # A worker on another machine has its own environment.
    require_credentials(url)
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {"aws_region": region}
