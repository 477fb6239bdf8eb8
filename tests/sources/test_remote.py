"""Object storage, on the loopback address only."""

import os

import boto3
import pytest
from moto.server import ThreadedMotoServer

import gapbatch
from gapbatch import InputError
from tests.support.days import AS_OF, DAYS, write_days
from tests.support.making import bars, session, totals

KEY, SECRET = "AKIATESTKEYID0000", "test-secret-never-stored"


@pytest.fixture
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bucket(clean_environment, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    variables = {
        "ENDPOINT_URL": endpoint,
        "METADATA_ENDPOINT": endpoint,
        "REGION": "us-east-1",
        "ALLOW_HTTP": "true",
    }
    for name, value in (variables | {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    made = boto3.resource(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
    ).Bucket("market")
    made.create()
    yield made
    made.objects.delete()
    server.stop()


def test_inputs_and_the_store_on_s3(bucket, tmp_path, run_cli):
    write_days(tmp_path)
    for path in tmp_path.iterdir():
        bucket.upload_file(str(path), f"bars/{path.name}")
    assert totals(gapbatch.diagnose("s3://market/bars/*-05.parquet", calendar="XNYS")) == (390, 1)
    assert totals(gapbatch.diagnose("s3://market/bars/more.csv", calendar="XNYS")) == (390, 0)
    (tmp_path / "gapbatch.toml").write_text(
        'store = "s3://market/store"\n[jobs.us]\nbars = "s3://market/bars"\n'
        'calendar = "XNYS"\nstart = 2024-03-04\n'
    )
    assert totals(run_cli("run", "--as-of", AS_OF, "--json").json) == (6240, 2738)
    bucket.put_object(Key="bars/late.csv", Body=bars(session(DAYS[1]), "QQQ").write_csv())
    assert run_cli("run", "--as-of", AS_OF, "--json").json["gaps"]["resolved"] == 1
    store = gapbatch.open("s3://market/store")
    assert (totals(store), totals(store.at(1)), store.diff()["slot_count"].sum()) == (
        (6240, 2348),
        (6240, 2738),
        390,
    )
    assert store.due(claim=True, as_of=AS_OF)["missing_bars"].sum() == 2348
    stored = b"".join(item.get()["Body"].read() for item in bucket.objects.filter(Prefix="store/"))
    assert KEY.encode() not in stored and SECRET.encode() not in stored


def test_storage_errors_name_no_credential(bucket, run_cli):
    for address in (
        "s3://no-such-bucket/bars",
        "s3://market/nothing",
        f"s3://{KEY}:{SECRET}@market/bars",
    ):
        done = run_cli("diagnose", address, "--calendar", "XNYS")
        assert (done.status, KEY in done.err, SECRET in done.err) == (2, False, False)


def test_without_credentials_no_client_is_made(clean_environment, monkeypatch):
    monkeypatch.setattr("obstore.store.S3Store", lambda *_, **__: pytest.fail("a client was made"))
    with pytest.raises(InputError, match="no credentials are set"):
        gapbatch.diagnose("s3://market/bars", calendar="XNYS")
