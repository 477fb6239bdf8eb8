"""S3-compatible object storage, configured by the usual AWS_* environment variables."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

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


@contextmanager
def reporting(url: str) -> Iterator[None]:
    """Word the client's errors, which can quote a signed request, without any credential."""
    from obstore.exceptions import AlreadyExistsError, BaseError

    try:
        yield
    except AlreadyExistsError:
        raise FileExistsError(url) from None
    except BaseError as error:
        text = str(error)
        for secret in filter(None, map(os.environ.get, _SECRETS)):
            text = text.replace(secret, "***")
        raise InputError(
            f"{url}: {first_line(Exception(text))}.",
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


class RangeReader(io.RawIOBase):
    """An object as a seekable file, fetched range by range."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0
        self._bucket, self._key = bucket_and_key(url)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(0, min(len(buffer), self._size - self._position))
        if length:
            with reporting(self._url):
                data = self._bucket.get_range(self._key, start=self._position, length=length)
            buffer[:length] = memoryview(data)
        self._position += length
        return length


def polars_options() -> dict[str, str]:
    """With a region, polars does not ask the network for one.

    It reads the other variables itself.
    """
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {"aws_region": region}
