"""The bundle format. The compiler writes it and the handler reads it, both through this module.

    mcplet.json     the manifest, which names the folder
    <id>/<table><n> one shard of a table
    <id>/blob<n>    a file too large to share a shard

A table maps keys to bytes. A key's *group* picks its shard, so keys that are read together share one read.
Text is stored as it goes on the wire, with `ORIGIN` wherever the server's own address belongs.
"""

import struct
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote
from zlib import crc32

from pydantic_core import from_json

from mcplet.errors import SetupError
from mcplet.settings import MAX_BASE_URL

FORMAT = 1
MANIFEST = "mcplet.json"
ORIGIN = b"\xff"  # never part of UTF-8
MAX_BLOCK = 48_000  # bytes of one text block on the wire, which keeps it under clients' caps
PAGE_ROWS = 50
CHUNK_PASSAGES = 32

_MAGIC = b"mcp%d" % FORMAT
_HEAD = struct.Struct("<4sI")
_SPAN = struct.Struct("<II")

Table = Literal["pages", "lists", "files", "words", "hits"]


class Manifest(NamedTuple):
    id: str
    title: str
    articles: int
    shards: dict[str, int]
    blobs: int
    languages: list[str]
    hit_group: int  # how many neighbouring articles share a group in the `hits` table
    serves_site: bool
    format: int = FORMAT

    @classmethod
    def read(cls, data: bytes | str) -> "Manifest":
        try:
            fields: dict[str, Any] = from_json(data)
            if fields["format"] == FORMAT and fields["id"].isalnum():
                return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise SetupError(f"{MANIFEST} is not of bundle format {FORMAT}; build it again with `mcplet build`.")

    def paths(self) -> Iterator[str]:
        """Every file of the bundle but the manifest."""
        for kind, count in (self.shards | {"blob": self.blobs}).items():
            yield from (f"{self.id}/{kind}{number}" for number in range(count))


class Key(NamedTuple):
    table: Table
    group: str
    name: str = ""

    def shard(self, count: int) -> int:
        return crc32(self.group.encode()) % count

    def digest(self) -> bytes:
        return blake2b(f"{self.group}\0\0{self.name}".encode(), digest_size=8).digest()


def write_shard(entries: Sequence[tuple[bytes, bytes]]) -> bytes:
    """A header, each key's digest, each value's offset and the last one's end, then the values."""
    offsets = [_HEAD.size + 12 * len(entries) + 4]
    for _, value in entries:
        offsets.append(offsets[-1] + len(value))
    head = [_HEAD.pack(_MAGIC, len(entries)), *(digest for digest, _ in entries)]
    return b"".join([*head, struct.pack(f"<{len(offsets)}I", *offsets), *(value for _, value in entries)])


def is_whole_shard(shard: bytes) -> bool:
    end = _HEAD.size + 12 * int.from_bytes(shard[4:8], "little")
    return shard.startswith(_MAGIC) and int.from_bytes(shard[end : end + 4], "little") == len(shard)


def find(shard: bytes, key: Key) -> bytes | None:
    end = _HEAD.size + 8 * _HEAD.unpack_from(shard)[1]
    at = shard.find(key.digest(), _HEAD.size, end)
    if at < 0 or at % 8:
        return None
    start, stop = _SPAN.unpack_from(shard, end + (at - _HEAD.size) // 2)
    return shard[start:stop]


def pack(fields: Sequence[bytes]) -> bytes:
    """Only the last field may hold a zero byte."""
    return b"\0".join(fields)


def wire_size(encoded: bytes) -> int:
    """The most that compact JSON can take inside a text block."""
    return len(encoded) + encoded.count(b'"') + encoded.count(b"\\") + MAX_BASE_URL * encoded.count(ORIGIN)


class Page(NamedTuple):
    """An article. Strings are JSON-escaped and have no quotes."""

    slug: bytes
    title: bytes
    url: bytes
    facts: bytes  # JSON members for `fetch`, each followed by a comma
    parts: bytes
    sections: bytes  # JSON, as `get_article` shows it
    layout: (
        bytes  # JSON: where each part starts, and [id, title, anchor, where its own parts start and end] per section
    )
    text: bytes  # the first part


class Rows(NamedTuple):
    """One page of a list."""

    total: bytes
    pages: bytes
    facts: bytes  # JSON, for filters: [place in the full list, slug, language, tags] per row
    rows: bytes  # one JSON object per line


class File(NamedTuple):
    """The answer to a GET."""

    kind: bytes  # `text` has ORIGIN in it, `raw` is served as it is, and `moved` has a path as its body
    media_type: bytes
    etag: bytes
    alternate: bytes  # the path of a page's Markdown mirror
    blob: bytes  # the number of the blob that stands for the body
    body: bytes


def page_key(slug: str, part: int = 1) -> Key:
    return Key("pages", slug) if part == 1 else Key("pages", f"{slug}\0{part}", "part")


def address_key(path: str) -> Key:
    """Leads from the path of a page's public URL to its slug."""
    return Key("pages", unquote(path).removesuffix("index.html").removesuffix(".html").strip("/"), "address")


def rows_key(name: str, page: int) -> Key:
    return Key("lists", f"{name}\0{page}")


def file_key(path: str) -> Key:
    return Key("files", path)


def hits_key(article: int, chunk: int, group_size: int) -> Key:
    """A hit as far as the end of its URL, then how it goes on for each passage of one chunk."""
    return Key("hits", f"{article}.{chunk // 4}" if chunk else str(article // group_size), f"{article}.{chunk}")


# JSON: the first slug of each page of the list in slug order, and the runs of it that have a list of their own.
DIRECTORY = Key("lists", "directory")
# JSON: the paths of a served site's own files.
SITE_FILES = Key("lists", "site files")
