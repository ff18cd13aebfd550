"""A model of S3, with as much as a load and its ledger use."""

from __future__ import annotations

import hashlib
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from urllib.parse import parse_qs, unquote, urlsplit

PAGE_KEYS = 1000


@dataclass(frozen=True)
class Stored:
    body: bytes
    e_tag: str
    modified: float


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes | memoryview = b""
    headers: dict[str, str] = field(default_factory=dict)


def error(status: int, code: str) -> Answer:
    return Answer(status, f"<Error><Code>{code}</Code></Error>".encode())


class Objects:
    def __init__(self) -> None:
        self.by_path: dict[str, Stored] = {}
        self.requests = 0
        self.lock = threading.Lock()

    def store(self, path: str, body: bytes) -> Stored:
        """Nothing reads an offloaded value again, so its bytes are not kept."""
        e_tag = f'"{hashlib.md5(body[:100_000]).hexdigest()}"'
        self.by_path[path] = Stored(b"" if "/values/" in path else body, e_tag, time.time())
        return self.by_path[path]

    def answer(self, method: str, target: str, headers: Message, body: bytes) -> Answer:
        url = urlsplit(target)
        path, query = unquote(url.path), {name: values[0] for name, values in parse_qs(url.query).items()}
        with self.lock:
            self.requests += 1
            stored = self.by_path.get(path)
            if "list-type" in query:
                return self.listing(
                    path.rstrip("/") + "/", query.get("prefix", ""), query.get("continuation-token", "")
                )
            if headers["If-Match"] and (not stored or stored.e_tag != headers["If-Match"]):
                return error(412, "PreconditionFailed")
            if method == "PUT" and headers["If-None-Match"] and stored:
                return error(412, "PreconditionFailed")
            if method == "PUT":
                return Answer(200, headers={"ETag": self.store(path, body).e_tag})
            if method == "DELETE":
                self.by_path.pop(path, None)
                return Answer(204)
        return content(stored, headers["Range"]) if stored else error(404, "NoSuchKey")

    def listing(self, bucket: str, prefix: str, after: str) -> Answer:
        keys = sorted(path.removeprefix(bucket) for path in self.by_path if path.startswith(bucket + prefix))
        keys = [key for key in keys if key > after]
        parts = []
        for key in keys[:PAGE_KEYS]:
            stored = self.by_path[bucket + key]
            modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(stored.modified))
            parts.append(f"<Contents><Key>{key}</Key><Size>{len(stored.body)}</Size>")
            parts.append(f"<ETag>{stored.e_tag}</ETag><LastModified>{modified}</LastModified></Contents>")
        if len(keys) > PAGE_KEYS:
            parts.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{keys[PAGE_KEYS - 1]}")
            parts.append("</NextContinuationToken>")
        return Answer(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())


def content(stored: Stored, wanted: str | None) -> Answer:
    headers = {"ETag": stored.e_tag, "Last-Modified": formatdate(stored.modified, usegmt=True)}
    if not wanted:
        return Answer(200, stored.body, headers)
    first, _, last = wanted.removeprefix("bytes=").partition("-")
    body = memoryview(stored.body)[int(first) : int(last) + 1 if last else None]
    headers["Content-Range"] = f"bytes {first}-{int(first) + len(body) - 1}/{len(stored.body)}"
    return Answer(206, body, headers)
