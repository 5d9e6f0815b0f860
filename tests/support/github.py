"""Stand-ins on loopback for GitHub's REST API and for a chat endpoint."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "token-for-tests"


class _Exchange(BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass

    def reply(self):
        size = int(self.headers.get("Content-Length") or 0)
        sent = json.loads(self.rfile.read(size)) if size else None
        queue = self.server.interruptions
        status, content, headers = queue.pop(0) if queue else self.server.respond(self, sent)
        body = json.dumps(content).encode()
        etag = hashlib.sha256(body).hexdigest()
        if self.command == "GET" and status == 200 and self.headers.get("If-None-Match") == etag:
            status, body = 304, b""
        self.server.log.append((self.command, self.path, status, self.headers.get("Authorization")))
        self.send_response(status)
        for name, text in (
            headers | {"ETag": etag, "Content-Length": len(body), "Content-Type": "application/json"}
        ).items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = reply


class Loopback(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.host = f"127.0.0.1:{self.server_port}"
        self.log = []
        self.interruptions = []
        """Answers that the next requests get, whatever they ask."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class FakeGitHub(Loopback):
    """The repository team/widget, which was once old/widget."""

    def __init__(self, per_page=2):
        super().__init__()
        self.address, self.per_page = f"http://{self.host}/team/widget", per_page
        self.issues, self.comments, self.deleted = {}, {}, set()
        self.login, self.failing = "our-bot", {}
        """`failing` has the status for each path with that ending."""

    def open(self, body, title="It fails", **more):
        number = len(self.issues) + 1
        self.issues[number] = {"number": number, "title": title, "body": body, "user": None, "comments": 0} | more
        return f"{self.address}/issues/{number}"

    def add_comment(self, number, body, author="somebody", **more):
        comment = {"id": len(self.comments) + 1, "issue": number, "body": body, "user": {"login": author}} | more
        self.comments[comment["id"]] = comment
        self.issues[number]["comments"] += 1
        return comment

    @property
    def writes(self):
        return [method for method, *_ in self.log if method != "GET"]

    def _page(self, items, path, query):
        page = int(query.get("page", 1))
        following = f'<http://{self.host}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        links = {"Link": following} if page * self.per_page < len(items) else {}
        return 200, items[(page - 1) * self.per_page : page * self.per_page], links

    def respond(self, request, sent):
        path, query = urlsplit(request.path).path, dict(parse_qsl(urlsplit(request.path).query))
        if "/old/" in path:
            return 301, {}, {"Location": request.path.replace("/old/", "/team/")}
        for status in (status for end, status in self.failing.items() if path.endswith(end)):
            return status, {}, {}
        if path.endswith("/user"):
            return 403 if self.login.endswith("[bot]") else 200, {"login": self.login}, {}
        if path.endswith("/widget"):
            return 200, {"full_name": "team/widget"}, {}
        number = int(found[1]) if (found := re.search(r"/(\d+)", path)) else None
        if request.command == "PATCH" and "/comments/" not in path:
            self.issues[number] |= sent
            return 200, self.issues[number], {}
        if request.command == "PATCH":
            self.comments[number]["body"] = sent["body"]
            return 200, self.comments[number], {}
        if number in self.deleted:
            return 410, {}, {}
        if request.command == "POST":
            return 201, self.add_comment(number, sent["body"], self.login), {}
        if path.endswith("/comments"):
            return self._page([one for one in self.comments.values() if one["issue"] == number], path, query)
        if number is None:
            return self._page([one for one in self.issues.values() if "state" not in one][::-1], path, query)
        return (200, self.issues[number], {}) if number in self.issues else (404, {}, {})


class FakeChat(Loopback):
    """Gives each of its replies in turn, and then the last again."""

    def __init__(self):
        super().__init__()
        self.replies, self.questions, self.finish, self.usage = [], [], "stop", {"total_tokens": 10}

    def respond(self, request, sent):
        self.questions.append(sent["messages"])
        text = self.replies[min(len(self.questions), len(self.replies)) - 1]
        choice = {"index": 0, "finish_reason": self.finish, "message": {"role": "assistant", "content": text}}
        return 200, {"choices": [choice], "usage": self.usage}, {}
