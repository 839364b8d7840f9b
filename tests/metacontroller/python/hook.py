"""Answers with what the parent's spec says. The same as the files in ../javascript."""

import json
import logging
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from shown import names

Json = dict[str, Any]
logging.basicConfig(level=logging.INFO)


def sync(request: Json) -> Json:
    spec = request["parent"]["spec"]
    print("syncing", request["parent"]["metadata"]["name"])
    if spec.get("fail") == "crash":
        raise ValueError("asked to crash")
    status = {
        "children": names(request["children"]),
        "related": names(request["related"]),
        "caller": f"{request['controller']['metadata']['name']} in {os.environ['REGION']}",
    }
    if spec.get("copyStatusOf"):
        note = request["children"]["Note.hooks.example.com/v1"].get(spec["copyStatusOf"], {})
        status["note"] = note.get("status", {})
    return {
        "status": status,
        "children": spec.get("children"),
        "resyncAfterSeconds": spec.get("resync"),
    }


def finalize(request: Json) -> Json:
    left = names(request["children"])
    return {"status": {"children": left}, "finalized": request["finalizing"] and not left}


def customize(request: Json) -> Json:
    return {"relatedResources": request["parent"]["spec"].get("related")}


def decorate(request: Json) -> Json:
    # Not yet imported when the build ends.
    import string

    metadata = request["object"]["metadata"]
    if request["finalizing"]:
        return {"labels": {"badge": None}, "finalized": not names(request["attachments"])}
    badge = metadata["annotations"]["badge"]
    attachment = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": metadata["name"]}}
    return {
        "labels": {"badge": badge},
        "annotations": {"seen": " ".join(names(request["attachments"]))},
        "status": {"phase": "Bound"} if badge == "gold" else None,
        "attachments": [{**attachment, "data": {"badge": string.capwords(badge)}}],
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.log_message("a request for %s", self.path)
        if request.get("parent", {}).get("spec", {}).get("fail") == self.path:
            self.send_error(503, "asked to refuse")
            return
        hooks = {"/sync": sync, "/finalize": finalize, "/customize": customize}
        answer = hooks.get(self.path, decorate)(request)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 8080), Handler) as server:
        server.serve_forever()
