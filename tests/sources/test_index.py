import hashlib
from dataclasses import replace

import pytest
from support.index import Index as FakeIndex

from harness.base.errors import SourceError, Unreachable
from harness.sources.clients import Sources


@pytest.fixture(autouse=True)
def _own_cache(desk, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))


@pytest.fixture
def extra():
    server = FakeIndex()
    server.publish("widget", "2.0")
    yield server
    server.close()


def versions(client, name="widget"):
    return [release.version for release in client.releases(name).values()]


def test_releases_are_in_pep_440_order_and_files_with_unsafe_names_are_ignored(index):
    for version in ("1.10", "1.2"):
        index.publish("widget", version)
    index.upload("widget", "widget-3.0-py3-none-any;x.whl", b"")
    assert versions(Sources().index) == ["1.2", "1.10"]


@pytest.mark.parametrize(("variable", "expected"), [("PIP_EXTRA_INDEX_URL", ["1.0", "2.0"]), ("UV_INDEX", ["2.0"])])
def test_an_extra_index_is_merged_for_pip_and_wins_for_uv(index, extra, monkeypatch, variable, expected):
    index.publish("widget", "1.0")
    monkeypatch.setenv(variable, extra.url)
    assert versions(Sources().index) == expected


def test_an_index_that_is_put_first_replaces_earlier_answers(index, extra):
    index.publish("widget", "1.0")
    client = Sources().index
    assert versions(client) == ["1.0"]
    client.put_first(extra.url)
    assert versions(client) == ["2.0"]


def test_clients_that_share_fetch_each_page_once(index):
    first = Sources().index
    second = Sources().index
    second.delegate_to(first)
    assert versions(first) == versions(second) == []
    assert index.requests == ["/simple/widget/"]


def test_a_cached_page_shows_that_a_package_exists_but_not_that_it_is_missing(index):
    index.publish("widget", "1.0")
    for name in ("widget", "later"):
        Sources().index.releases(name)
    index.publish("later", "1.0")
    index.requests.clear()
    assert Sources().index.has_package("widget")
    assert Sources().index.has_package("later")
    assert index.requests == ["/simple/later/"]


def test_offline_only_the_cached_pages_are_available(desk, index):
    index.publish("widget", "1.0")
    Sources().index.releases("widget")
    index.close()
    client = Sources(desk.notices).index
    assert versions(client) == ["1.0"]
    assert "working offline" in desk.notices
    with pytest.raises(Unreachable, match="other is not in the cache"):
        client.releases("other")


def test_a_refusal_is_not_taken_for_being_offline(index):
    index.publish("widget", "1.0")
    Sources().index.releases("widget")
    index.faults["."] = 403
    with pytest.raises(SourceError, match="answered 403; check the credentials"):
        Sources().index.releases("widget")


def test_a_file_without_a_listed_hash_is_downloaded_for_it(index):
    index.upload("widget", "widget-1.0.tar.gz", b"content")
    client = Sources().index
    [release] = client.releases("widget").values()
    assert client.hash_of(replace(release.files[0], sha256=None)) == hashlib.sha256(b"content").hexdigest()


def test_the_credentials_of_pytorchs_index_go_only_to_its_own_host(monkeypatch):
    monkeypatch.setenv("REPRO_TORCH_INDEX", "https://ann:secret@torch.invalid/cpu")
    client = Sources().index
    assert client.with_torch_credentials("https://torch.invalid/a.whl") == "https://ann:secret@torch.invalid/a.whl"
    assert client.with_torch_credentials("https://other.invalid/a.whl") == "https://other.invalid/a.whl"
