"""The plain form of a busy request takes a shortcut, which must answer as its route does."""

import pytest

from tests.support.fleet import B200, H100, profile

# An empty `include` changes nothing, but only the route takes it.
THE_LONG_WAY = {"include": ""}


@pytest.fixture
def server(sqlite_server):
    sqlite_server.report(profile("b", B200, labels={"note": '"hosts":[ é'}))
    sqlite_server.report(profile("h", H100))
    sqlite_server.api.post("/v1/imports", json=profile("imported", B200)).raise_for_status()
    return sqlite_server


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("/v1/names", {}),
        ("/v1/names", {"q": 'nvfp4 and label.note != "a+b & é"'}),
        ("/v1/names", {"q": "gpu.memory > 80"}),
        ("/v1/hosts", {}),
        ("/v1/hosts", {"q": "nvfp4", "limit": 1}),
        ("/v1/hosts", {"limit": 1, "cursor": "b"}),
        ("/v1/hosts", {"limit": 0}),
        ("/v1/hosts", {"q": "not nvfp4 and nvfp4"}),
    ],
)
def test_a_query_has_one_answer_by_either_way(server, path, parameters):
    short = server.api.get(path, params=parameters)
    long = server.api.get(path, params=parameters | THE_LONG_WAY)

    assert (short.status_code, short.json()) == (long.status_code, long.json())
    assert short.headers["content-type"] == long.headers["content-type"]


def test_a_listing_follows_heartbeats_and_edits(server):
    digest = server.report(profile("h", H100))["digest"]
    [before] = server.get("/v1/hosts", q="name == h")["hosts"]

    server.api.post("/v1/hosts/h/heartbeat", json={"digest": digest}).raise_for_status()
    [heard] = server.get("/v1/hosts", q="name == h")["hosts"]
    server.api.patch("/v1/hosts/h", json={"labels": {"rack": "a1"}})
    [edited] = server.get("/v1/hosts", q="name == h")["hosts"]

    assert heard["heard_at"] > before["heard_at"]
    assert edited["labels"] == {"rack": "a1"}


def test_a_body_in_many_pieces_is_read_whole(server):
    pieces = [b'{"name": "pieces", "labels": {"a": "b"}', *[b" " * 50_000] * 20, b"}"]

    assert server.api.post("/v1/profiles", content=iter(pieces)).status_code == 201


def test_a_heartbeat_asks_for_a_report_only_when_the_nodes_labels_change(server):
    receipt = server.report(profile("mixed", B200, H100))

    def beat():
        body = {"digest": receipt["digest"]}
        return server.api.post("/v1/hosts/mixed/heartbeat", json=body).status_code

    server.api.patch("/v1/hosts/mixed", json={"labels": {"rack": "a1"}, "cordoned": True})
    assert beat() == 204
    server.api.patch("/v1/hosts/mixed", json={"cordoned_gpus": [1]})
    assert beat() == 409

    assert "fleetcap.io/nvfp4" not in receipt["node_labels"]
    assert server.report(profile("mixed", B200, H100))["node_labels"]["fleetcap.io/nvfp4"] == "true"
