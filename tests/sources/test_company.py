"""Passwords, private certificates, proxies, and no network at all."""

import secrets
import ssl

import pytest
import trustme
from support.index import Index
from support.lab import BAD, closed_port

from harness.sources.clients import Sources

PASSWORD = "s3cr@t/pass"
QUOTED = "s3cr%40t%2Fpass"


def uncached_code():
    """Return code with the bug that no cache holds yet."""
    return f"{BAD}# {secrets.token_hex()}"


@pytest.mark.parametrize("source", ["pip.conf", "uv.toml", "netrc"])
def test_a_password_is_used_and_appears_nowhere(lab, monkeypatch, source):
    lab.index.password = PASSWORD
    lab.releases({"1.0": uncached_code()})
    lab.recipe("import os, widget; print(os.environ); widget.work()")
    url = lab.index.url.replace("://", f"://user:{QUOTED}@")
    if source == "netrc":
        monkeypatch.setenv("NETRC", str(lab.write(source, f"machine 127.0.0.1 login user password {PASSWORD}")))
    elif source == "pip.conf":
        monkeypatch.delenv("PIP_INDEX_URL")
        extra = f"http://user:{QUOTED}@127.0.0.1:{closed_port()}/simple"
        text = f"[global]\nindex-url = {url}\nextra-index-url = {extra}\n"
        monkeypatch.setenv("PIP_CONFIG_FILE", str(lab.write(source, text)))
    else:
        monkeypatch.delenv("PIP_INDEX_URL")
        monkeypatch.delenv("UV_NO_CONFIG")
        lab.write(source, f'[[index]]\nurl = "{url}"\ndefault = true\n')
    result = lab.repro("matrix", "bug")
    assert lab.verdicts() == {"1.0": "reproduced"}
    assert "s3cr" not in result.stdout + result.stderr + lab.stored_text()
    assert str(lab.folder) not in lab.stored_text()
    assert f":{lab.index.server_port}/" not in lab.stored_text()


def test_a_wrong_password_is_an_infrastructure_error_and_is_not_shown(lab, monkeypatch):
    lab.recipe()
    lab.index.password = "another"
    monkeypatch.setenv("PIP_INDEX_URL", lab.index.url.replace("://", f"://user:{QUOTED}@"))
    stderr = lab.repro("matrix", "bug", status=3).stderr
    assert "answered 401" in stderr
    assert "s3cr" not in stderr


def test_a_private_certificate_is_trusted_only_once_it_is_configured(lab, monkeypatch, request):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    lab.index = Index(context)
    request.addfinalizer(lab.index.close)
    monkeypatch.setenv("PIP_INDEX_URL", lab.index.url)
    lab.releases({"1.0": uncached_code()})
    lab.recipe()
    assert "certificate is not trusted" in lab.repro("matrix", "bug", status=3).stderr
    monkeypatch.setenv("PIP_CERT", str(lab.write("ca.pem", authority.cert_pem.bytes().decode())))
    assert lab.matrix().entries[0].verdict == "reproduced"


def test_a_proxy_carries_everything(lab, monkeypatch):
    lab.cell()
    lab.releases({"2.0": uncached_code()})
    lab.index.requests.clear()
    # The test's index also answers as a proxy, here for an address at which nothing listens.
    address = f"http://127.0.0.1:{closed_port()}"
    monkeypatch.setenv("PIP_INDEX_URL", address + "/simple")
    monkeypatch.setenv("http_proxy", lab.index.url.removesuffix("/simple"))
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert lab.cell(matrix={"widget": "2.0"}).verdict == "reproduced"
    assert any(request.startswith(address + "/files/") for request in lab.index.requests)
    assert not any(request.startswith("/") for request in lab.index.requests)


def test_a_warm_cache_works_offline(lab, monkeypatch):
    lab.cell()
    lab.index.close()
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", f"http://127.0.0.1:{closed_port()}")
    monkeypatch.setenv("REPRO_REGISTRY", f"127.0.0.1:{closed_port()}")
    assert lab.matrix().entries[0].verdict == "reproduced"
    assert lab.matrix(results="elsewhere").entries[0].verdict == "reproduced"
    assert "working offline" in lab.notices
    assert "no telling what is new" in lab.repro("recheck", status=3).stderr


@pytest.mark.parametrize("fault", ["closed", 503])
def test_an_extra_index_that_fails_is_skipped(desk, monkeypatch, request, fault):
    extra = Index()
    request.addfinalizer(extra.close)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
    desk.releases({"1.0": BAD})
    Sources().index.releases("widget")
    if fault == "closed":
        extra.close()
    else:
        extra.faults["."] = fault
    desk.releases({"1.1": BAD})
    index = Sources(desk.notices).index
    assert (len(index.releases("widget")), index.offline) == (2, None)
    assert "Skipping the extra index" in desk.notices
