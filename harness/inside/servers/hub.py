"""Answer as the Hugging Face Hub does, from the listing of a pinned commit."""

from __future__ import annotations

import json
import re
from urllib.parse import unquote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_API = re.compile(
    r"/api/(models|datasets)/(.+?)"
    r"(?:/(revision|tree|paths-info|commits)/([^/]+)(?:/(.*))?|/(refs|auth-check|discussions))?/?"
)
_FILE = re.compile(r"/(.+?)/(?:resolve|raw)/([^/]+)/(.+)")
_LONG_AGO = "2020-01-01T00:00:00.000Z"


def _entry(file: dict[str, Any]) -> dict[str, Any]:
    size, oid = file["size"] or 0, file["oid"] or "0" * 40
    lfs = {"lfs": {"oid": oid, "sha256": oid, "size": size, "pointerSize": 134}} if len(oid) == 64 else {}
    return {"type": "file", "path": file["path"], "rfilename": file["path"], "size": size, "oid": oid[:40], **lfs}


def _commit(repo: dict[str, Any]) -> dict[str, Any]:
    return {"id": repo["commit"], "title": "", "message": "", "authors": [], "date": _LONG_AGO}


def _entries(repo: dict[str, Any]) -> list[dict[str, Any]]:
    paths = [file["path"].split("/") for file in repo["files"]]
    folders = sorted({"/".join(parts[:depth]) for parts in paths for depth in range(1, len(parts))})
    entries = [{"type": "directory", "path": path, "size": 0, "oid": "0" * 40} for path in folders]
    return [{**entry, "lastCommit": _commit(repo)} for entry in (*entries, *map(_entry, repo["files"]))]


def _info(repo: dict[str, Any]) -> dict[str, Any]:
    name = repo["name"].replace("datasets/", "", 1)
    usual = {"private": False, "gated": False, "disabled": False, "downloads": 0, "likes": 0, "tags": []}
    siblings = list(map(_entry, repo["files"]))
    return {
        **usual,
        "id": name,
        "modelId": name,
        "sha": repo["commit"],
        "lastModified": _LONG_AGO,
        "siblings": siblings,
        **repo["card"],
    }


class UnknownInput(Exception):
    """The recipe has no such input. The argument says what was asked for."""


class Answer:
    def __init__(
        self, status: int, headers: dict[str, str], body: bytes = b"", file: dict[str, Any] | None = None, pin: str = ""
    ) -> None:
        self.status, self.headers, self.body, self.file, self.pin = status, headers, body, file, pin


class Hub:
    def __init__(self, repos: list[dict[str, Any]]) -> None:
        self._repos = repos

    def _repo(self, name: str, revision: str | None) -> dict[str, Any]:
        """Find the input that a request is for.

        The recipe's revision also stands in for the default branch. Raises Unserved.
        """
        named = [repo for repo in self._repos if repo["name"] == name]
        revision = unquote(revision or "main")
        exact = [
            repo
            for repo in named
            if revision == (repo["revision"] or "main") or (len(revision) > 6 and repo["commit"].startswith(revision))
        ]
        if exact or (named and revision == "main"):
            return (exact or named)[0]
        raise UnknownInput(f"hub: {name}" + ("" if revision == "main" else f", revision: {revision}"))

    def answer(self, path: str, query: dict[str, list[str]]) -> Answer:
        api, file = _API.fullmatch(path), _FILE.fullmatch(path)
        if api:
            repo = self._repo(api[2] if api[1] == "models" else "datasets/" + api[2], api[4])
            return self._api(repo, api[3] or api[6], unquote(api[5] or "").strip("/"), query)
        if not file:
            raise UnknownInput(f"the Hub's {path}")
        repo = self._repo(file[1], file[2])
        headers = {"X-Repo-Commit": repo["commit"]}
        for listed in repo["files"]:
            if listed["path"] == unquote(file[3]):
                return Answer(
                    200, {**headers, "ETag": f'"{listed["oid"] or listed["sha256"]}"'}, file=listed, pin=repo["key"]
                )
        return Answer(404, {**headers, "X-Error-Code": "EntryNotFound", "X-Error-Message": "Entry not found"})

    @staticmethod
    def _api(repo: dict[str, Any], what: str | None, folder: str, query: dict[str, list[str]]) -> Answer:
        found: Any = _info(repo)
        if what == "paths-info":
            found = [entry for entry in _entries(repo) if entry["path"] in query.get("paths", ())]
        elif what == "tree":
            prefix, deep = folder + "/" if folder else "", query.get("recursive", [""])[0].lower() in ("true", "1")
            below = [entry for entry in _entries(repo) if entry["path"].startswith(prefix)]
            if not below:
                return Answer(404, {"X-Error-Code": "EntryNotFound"})
            found = [entry for entry in below if deep or "/" not in entry["path"][len(prefix) :]]
        elif what == "commits":
            found = [_commit(repo)]
        elif what == "refs":
            main = {"name": "main", "ref": "refs/heads/main", "targetCommit": repo["commit"]}
            found = {"branches": [main], "converts": [], "tags": [], "pullRequests": []}
        elif what == "discussions":
            found = {"discussions": [], "count": 0, "start": 0}
        return Answer(200, {"Content-Type": "application/json"}, json.dumps(found).encode())
