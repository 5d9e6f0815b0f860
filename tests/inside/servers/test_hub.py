import json

import pytest

from harness.inside.servers.hub import Hub, UnknownInput

FILES = [
    {"path": "a b.txt", "size": 1, "oid": "1" * 40, "sha256": None},
    {"path": "data/deep/large.bin", "size": 9, "oid": "2" * 64, "sha256": None},
]


def repo(name, revision, commit):
    return {"name": name, "revision": revision, "commit": commit, "files": FILES, "card": {}, "key": "key"}


HUB = Hub([repo("org/model", "v1", "a" * 40), repo("org/model", "v2", "b" * 40), repo("datasets/org/rows", None, "c")])


def get_json(path, **query):
    return json.loads(HUB.respond(path, query).body)


@pytest.mark.parametrize(
    ("path", "commit"),
    [
        ("/api/models/org/model", "a" * 40),
        ("/api/models/org/model/revision/v2", "b" * 40),
        ("/api/models/org/model/revision/bbbbbbb", "b" * 40),
        ("/api/datasets/org/rows/revision/main", "c"),
    ],
)
def test_a_repository_is_found_by_revision_or_commit_and_the_first_is_the_default(path, commit):
    assert get_json(path)["sha"] == commit


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/api/models/org/rows", "hub: org/rows"),
        ("/org/model/resolve/bbbbbb/a.txt", "hub: org/model, revision: bbbbbb"),
        ("/api/whoami-v2", "the Hub's /api/whoami-v2"),
    ],
)
def test_what_the_recipe_does_not_list_is_named(path, message):
    with pytest.raises(UnknownInput) as caught:
        HUB.respond(path, {})
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("endpoint", "query", "paths"),
    [
        ("tree/main", {}, ["data", "a b.txt"]),
        ("tree/main/data", {}, ["data/deep"]),
        ("tree/main/data", {"recursive": ["True"]}, ["data/deep", "data/deep/large.bin"]),
        ("paths-info/main", {"paths": ["data", "absent"]}, ["data"]),
    ],
)
def test_folders_are_listed_from_the_paths_of_the_files(endpoint, query, paths):
    assert [entry["path"] for entry in get_json(f"/api/models/org/model/{endpoint}", **query)] == paths


def test_only_a_file_with_a_sha256_is_in_lfs():
    assert ["lfs" in file for file in get_json("/api/models/org/model")["siblings"]] == [False, True]


def test_a_listed_file_is_served_with_its_hash_and_commit():
    response = HUB.respond("/org/model/resolve/v2/a%20b.txt", {})
    assert response.file == FILES[0]
    assert response.headers == {"X-Repo-Commit": "b" * 40, "ETag": '"' + "1" * 40 + '"'}


@pytest.mark.parametrize("path", ["/org/model/resolve/main/absent", "/api/models/org/model/tree/main/absent"])
def test_a_file_that_the_repository_lacks_is_not_found(path):
    response = HUB.respond(path, {})
    assert (response.status, response.headers["X-Error-Code"]) == (404, "EntryNotFound")
