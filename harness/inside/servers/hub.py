"""Imitate the Hugging Face Hub, from the file listing of a pinned commit."""

from __future__ import annotations

import json
import re
from urllib.parse import unquote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# For example "/api/models/org/name", "/api/datasets/org/name/tree/main/data" and "/api/models/org/name/refs".
_API_PATH = re.compile(
    r"/api/(?P<kind>models|datasets)/(?P<name>.+?)"
    r"(?:/(?P<revision_endpoint>revision|tree|paths-info|commits)/(?P<revision>[^/]+)(?:/(?P<folder>.*))?"
    r"|/(?P<repo_endpoint>refs|auth-check|discussions))?/?"
)
# For example "/org/name/resolve/main/config.json".
_FILE_PATH = re.compile(r"/(?P<name>.+?)/(?:resolve|raw)/(?P<revision>[^/]+)/(?P<file>.+)")
_PLACEHOLDER_DATE = "2020-01-01T00:00:00.000Z"
_GIT_HASH_LENGTH = 40
_PLACEHOLDER_HASH = "0" * _GIT_HASH_LENGTH
# A file in Git LFS is identified by its SHA-256.
_LFS_HASH_LENGTH = 64
_MIN_SHORT_COMMIT_LENGTH = 7


class UnknownInput(Exception):
    """The recipe has no such input. The message says what was requested."""


class Response:
    """An HTTP response. Its content is `body`, or else the input file that `file` describes.

    `input_key` identifies the recipe's input to which that file belongs.
    """

    def __init__(
        self,
        status: int,
        headers: dict[str, str],
        body: bytes = b"",
        *,
        file: dict[str, Any] | None = None,
        input_key: str = "",
    ) -> None:
        self.status = status
        self.headers = headers
        self.body = body
        self.file = file
        self.input_key = input_key


def _json_response(content: object) -> Response:
    return Response(200, {"Content-Type": "application/json"}, json.dumps(content).encode())


def _file_entry(file: dict[str, Any]) -> dict[str, Any]:
    size = file["size"] or 0
    oid = file["oid"] or _PLACEHOLDER_HASH
    entry = {
        "type": "file",
        "path": file["path"],
        "rfilename": file["path"],
        "size": size,
        "oid": oid[:_GIT_HASH_LENGTH],
    }
    if len(oid) == _LFS_HASH_LENGTH:
        entry["lfs"] = {"oid": oid, "sha256": oid, "size": size, "pointerSize": 134}
    return entry


def _commit_info(repo: dict[str, Any]) -> dict[str, Any]:
    return {"id": repo["commit"], "title": "", "message": "", "authors": [], "date": _PLACEHOLDER_DATE}


def _tree_entries(repo: dict[str, Any]) -> list[dict[str, Any]]:
    """Return an entry for each folder of a repository, and then one for each file."""
    folders: set[str] = set()
    for file in repo["files"]:
        parts = file["path"].split("/")
        folders.update("/".join(parts[:depth]) for depth in range(1, len(parts)))
    entries = [{"type": "directory", "path": path, "size": 0, "oid": _PLACEHOLDER_HASH} for path in sorted(folders)]
    entries += [_file_entry(file) for file in repo["files"]]
    return [{**entry, "lastCommit": _commit_info(repo)} for entry in entries]


def _repo_info(repo: dict[str, Any]) -> dict[str, Any]:
    name = repo["name"].replace("datasets/", "", 1)
    return {
        "private": False,
        "gated": False,
        "disabled": False,
        "downloads": 0,
        "likes": 0,
        "tags": [],
        "id": name,
        "modelId": name,
        "sha": repo["commit"],
        "lastModified": _PLACEHOLDER_DATE,
        "siblings": [_file_entry(file) for file in repo["files"]],
        **repo["card"],
    }


def _list_folder(repo: dict[str, Any], folder: str, *, is_recursive: bool) -> Response:
    prefix = folder + "/" if folder else ""
    entries = [entry for entry in _tree_entries(repo) if entry["path"].startswith(prefix)]
    if not entries:
        return Response(404, {"X-Error-Code": "EntryNotFound"})
    if not is_recursive:
        entries = [entry for entry in entries if "/" not in entry["path"][len(prefix) :]]
    return _json_response(entries)


def _api_response(repo: dict[str, Any], endpoint: str | None, folder: str, query: dict[str, list[str]]) -> Response:
    if endpoint == "paths-info":
        wanted_paths = query.get("paths", ())
        return _json_response([entry for entry in _tree_entries(repo) if entry["path"] in wanted_paths])
    if endpoint == "tree":
        is_recursive = query.get("recursive", [""])[0].lower() in ("true", "1")
        return _list_folder(repo, folder, is_recursive=is_recursive)
    if endpoint == "commits":
        return _json_response([_commit_info(repo)])
    if endpoint == "refs":
        main = {"name": "main", "ref": "refs/heads/main", "targetCommit": repo["commit"]}
        return _json_response({"branches": [main], "converts": [], "tags": [], "pullRequests": []})
    if endpoint == "discussions":
        return _json_response({"discussions": [], "count": 0, "start": 0})
    return _json_response(_repo_info(repo))


def _file_response(repo: dict[str, Any], path: str) -> Response:
    headers = {"X-Repo-Commit": repo["commit"]}
    for file in repo["files"]:
        if file["path"] == path:
            etag = file["oid"] or file["sha256"]
            return Response(200, {**headers, "ETag": f'"{etag}"'}, file=file, input_key=repo["key"])
    return Response(404, {**headers, "X-Error-Code": "EntryNotFound", "X-Error-Message": "Entry not found"})


def _is_at_revision(repo: dict[str, Any], revision: str) -> bool:
    if revision == (repo["revision"] or "main"):
        return True
    return len(revision) >= _MIN_SHORT_COMMIT_LENGTH and bool(repo["commit"].startswith(revision))


class Hub:
    """Answers the requests of `huggingface_hub` for the repositories among a recipe's inputs."""

    def __init__(self, repos: list[dict[str, Any]]) -> None:
        self._repos = repos

    def _find_repo(self, name: str, quoted_revision: str | None) -> dict[str, Any]:
        """Return the input that a request is for, or raise UnknownInput."""
        revision = unquote(quoted_revision or "main")
        with_that_name = [repo for repo in self._repos if repo["name"] == name]
        for repo in with_that_name:
            if _is_at_revision(repo, revision):
                return repo
        if revision != "main":
            raise UnknownInput(f"hub: {name}, revision: {revision}")
        if not with_that_name:
            raise UnknownInput(f"hub: {name}")
        # The recipe's revision also serves as the default branch.
        return with_that_name[0]

    def respond(self, path: str, query: dict[str, list[str]]) -> Response:
        """Return the response to a request, or raise UnknownInput."""
        match = _API_PATH.fullmatch(path)
        if match:
            name = match["name"]
            if match["kind"] == "datasets":
                name = "datasets/" + name
            repo = self._find_repo(name, match["revision"])
            endpoint = match["revision_endpoint"] or match["repo_endpoint"]
            folder = unquote(match["folder"] or "").strip("/")
            return _api_response(repo, endpoint, folder, query)
        match = _FILE_PATH.fullmatch(path)
        if match:
            repo = self._find_repo(match["name"], match["revision"])
            return _file_response(repo, unquote(match["file"]))
        raise UnknownInput(f"the Hub's {path}")
