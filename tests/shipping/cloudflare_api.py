"""As much of Cloudflare's API as `wrangler deploy` uses, on loopback."""

import email
import json
import re
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import in_background

JWT = ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (b"{}", b'{"exp":9999999999}', b"x"))


class Account(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Requests)
        self.bindings = None  # of the running version, by name
        self.versions = []  # the bindings of each version that has served
        self.modules = []
        self.namespaces = []
        self.refusal = None
        self.env = {
            "CLOUDFLARE_API_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "CLOUDFLARE_API_TOKEN": "test",
            "CLOUDFLARE_ACCOUNT_ID": "a" * 32,
        }

    def serve(self, bindings):
        self.bindings = bindings
        self.versions.append(bindings)

    def upload(self, content_type, body):
        form = email.message_from_bytes(b"Content-Type: %b\r\n\r\n%b" % (content_type.encode(), body))
        parts = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        metadata, old = json.loads(parts["metadata"]), self.bindings or {}
        kept = {name: binding for name, binding in old.items() if binding["type"] in metadata.get("keep_bindings", ())}
        self.modules = list(parts)
        self.serve(
            kept
            | {item["name"]: old[item["name"]] if item["type"] == "inherit" else item for item in metadata["bindings"]}
        )


class Requests(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def result(self, path, body):
        account, method = self.server, self.command
        if path.endswith("/storage/kv/namespaces"):
            if method == "POST":
                account.namespaces.append({"id": "b" * 32, "title": json.loads(body)["title"]})
            return account.namespaces[-1] if method == "POST" else account.namespaces
        if path.endswith("/assets-upload-session"):
            return {"jwt": JWT, "buckets": []}
        if path.endswith("/workers/subdomain"):
            return {"subdomain": "example"}
        if re.search(r"/scripts/[\w-]+$|/versions$", path) and method in ("PUT", "POST"):
            if account.refusal:
                raise LookupError(10021, account.refusal)
            account.upload(self.headers["Content-Type"], body)
            return {
                "id": "1",
                "deployment_id": "c" * 32,
                "startup_time_ms": 1,
                "metadata": {},
                "resources": {"script": {"etag": "e"}},
            }
        if account.bindings is None:
            raise LookupError(10007, "This Worker does not exist on your account.")
        bindings = [
            {key: value for key, value in item.items() if item["type"] != "secret_text" or key != "text"}
            for item in account.bindings.values()
        ]
        if method == "DELETE":
            account.serve({name: item for name, item in account.bindings.items() if name != path.rpartition("/")[2]})
        if path.endswith("/secrets"):
            return [item for item in bindings if item["type"] == "secret_text"]
        return {
            "id": "1",
            "bindings": bindings,
            "resources": {"bindings": bindings},
            "deployments": [
                {"id": "1", "versions": [{"version_id": "1", "percentage": 100}], "created_on": "2027-01-01"}
            ],
            "default_environment": {
                "environment": "production",
                "script": {"tag": "t", "tags": [], "last_deployed_from": "wrangler"},
            },
            "subdomain": {"enabled": True, "previews_enabled": False, "url": "https://garden.example.workers.dev"},
            "enabled": True,
            "previews_enabled": False,
        }

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, reply = (
                200,
                {"success": True, "errors": [], "result": self.result(self.path.partition("?")[0], body)},
            )
        except LookupError as error:
            code, text = error.args
            status, reply = (
                404 if code == 10007 else 400,
                {"success": False, "errors": [{"code": code, "message": text}], "result": None},
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"messages": []}).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


def account():
    return in_background(Account())
