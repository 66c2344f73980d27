"""The public Python interface, against a real server."""

import pytest

import fleetcap
from fleetcap import Client, FleetcapError, Profile
from tests.support.fleet import B200, profile


@pytest.fixture
def client(sqlite_server):
    with Client(sqlite_server.url) as connected:
        yield connected


def test_the_public_names_are_few_and_all_load():
    assert fleetcap.__all__ == ["Client", "FleetcapError", "Profile", "detect"]
    assert all(callable(getattr(fleetcap, name)) for name in fleetcap.__all__)


def test_a_program_reports_asks_edits_and_forgets(client):
    receipt = client.report(Profile.model_validate(profile("a", B200)))
    gemm = {"kind": "gemm", "m": 4096, "n": 4096, "k": 4096, "dtype": "nvfp4"}

    assert client.heartbeat("a", receipt.digest)
    assert not client.heartbeat("a", "other")
    assert client.names("nvfp4") == ["a"]
    assert client.explain("a", "wgmma").answer == "no"
    assert client.roofline("a", dtype="nvfp4")[1].peak_flops_per_s == 9e15
    assert client.predict(gemm, query="nvfp4").results[0].host == "a"
    assert client.edit("a", labels={"rack": "a1"}).labels == client.host("a").profile.labels
    client.forget("a")
    assert client.names() == []


def test_hosts_pages_by_itself(client, sqlite_server):
    names = [f"n{number:04}" for number in range(1500)]
    sqlite_server.api.post(
        "/v1/imports", content="name,rack\n" + "".join(f"{n},a\n" for n in names)
    )

    listed = [host.name for host in client.hosts("label.rack == a")]
    sqlite_server.api.post("/v1/imports/prune", json={"keep": {"spreadsheet": []}})

    assert listed == names


@pytest.mark.parametrize(
    ("name", "code"), [("b", "host.not_found"), ("../names", "request.invalid")]
)
def test_every_failure_is_a_fleetcap_error_with_a_code(client, name, code):
    with pytest.raises(FleetcapError) as raised:
        client.host(name)

    assert raised.value.code == code
