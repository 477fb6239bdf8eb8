"""S3-compatible object storage, configured by the usual AWS_* environment variables."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gapbatch.core.errors import InputError, first_line

if TYPE_CHECKING:
    from obstore.store import S3Store

# Without one of these, the client would ask the cloud's metadata address for credentials.
_CREDENTIAL_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_METADATA_ENDPOINT",
)
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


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
    unsigned = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() == "true"
    if not unsigned and not any(map(os.environ.get, _CREDENTIAL_SOURCES)):
        raise InputError(
            f"{url}: no credentials are set.",
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a "
            "public bucket, or AWS_METADATA_ENDPOINT for an instance role.",
        )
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
    return Exception(text)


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


def open_any(location: str) -> BinaryIO:
    """An object or a local file."""
    return open_object(location) if is_remote(location) else Path(location).open("rb")


def scan_options(location: object) -> dict[str, Any]:
    """For polars to scan exactly the files that it is given, and ask the network nothing else.

    With a region, it does not look one up. It reads the other variables itself.
    """
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {
        "glob": False,
        "hive_partitioning": False,
        "credential_provider": None,
        "storage_options": {"aws_region": region} if is_remote(location) else None,
    }
