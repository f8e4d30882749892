"""Writing a bundle's tables to disk."""

import hashlib
import os
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from pydantic_core import to_json

from mcplet.errors import SetupError
from mcplet.site.format import FORMAT, MANIFEST, ORIGIN, Key, Manifest, Table, write_shard
from mcplet.toolchain.compiler.model import ORIGIN_MARK

# Small records share a file. A search reads many shards and uses little of each, so its own are smaller.
SHARD_SIZES: dict[Table, int] = {
    "pages": 16 << 10,
    "lists": 16 << 10,
    "files": 32 << 10,
    "words": 4 << 10,
    "hits": 6 << 10,
}
MAX_SHARDS = 3000  # for each table, which leaves room under the free plan's 20,000 files


def spliceable(text: str) -> bytes:
    return text.encode().replace(ORIGIN_MARK.encode(), ORIGIN)


def encoded(value: Any) -> bytes:
    return to_json(value).replace(ORIGIN_MARK.encode(), ORIGIN)


def escaped(text: str) -> bytes:
    return encoded(text)[1:-1]


class Tables:
    """Collects records in memory and blobs in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.records: dict[Table, dict[Key, bytes]] = {table: {} for table in get_args(Table)}
        self.blobs: dict[bytes, int] = {}
        self.digest = hashlib.sha256(b"%d" % FORMAT)

    def __contains__(self, key: Key) -> bool:
        return key in self.records[key.table]

    def put(self, key: Key, value: bytes) -> None:
        self.records[key.table][key] = value

    def blob(self, data: bytes) -> bytes:
        mark = hashlib.sha256(data).digest()
        if mark not in self.blobs:
            self._write(f"blob{len(self.blobs)}", data)
            self.blobs[mark] = len(self.blobs)
        return b"%d" % self.blobs[mark]

    def _write(self, name: str, data: bytes) -> None:
        self.digest.update(b"%b %d " % (name.encode(), len(data)))
        self.digest.update(data)
        (self.scratch / name).write_bytes(data)

    def finish(self, **facts: Any) -> Manifest:
        counts: dict[str, int] = {}
        for table, records in self.records.items():
            count = counts[table] = min(sum(map(len, records.values())) // SHARD_SIZES[table] + 1, MAX_SHARDS)
            shards = defaultdict(list)
            for key, value in records.items():
                shards[key.shard(count)].append((key.digest(), value))
            for number in range(count):
                self._write(f"{table}{number}", write_shard(sorted(shards[number])))
        self.digest.update(to_json(facts))
        return Manifest(id=self.digest.hexdigest()[:20], shards=counts, blobs=len(self.blobs), **facts)


def manifest_in(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    return Manifest.read(path.read_bytes()) if path.is_file() else None


def scratch_in(out: Path) -> tempfile.TemporaryDirectory[str]:
    """On the same file system, so that the finished folder can be renamed into place."""
    if (out / MANIFEST).exists() and b'"shards"' not in (out / MANIFEST).read_bytes():
        raise SetupError(f"{out / MANIFEST} was not written by mcplet; choose another folder for --out.")
    out.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".building-", dir=out)


def publish(scratch: Path, manifest: Manifest, out: Path) -> None:
    """Switch `out` to the new bundle in one step, then remove the old one's files, each by its name."""
    old = None
    with suppress(SetupError):
        old = manifest_in(out)
    (out / manifest.id).mkdir(exist_ok=True)
    for path in manifest.paths():
        os.replace(scratch / Path(path).name, out / path)
    (scratch / MANIFEST).write_bytes(to_json(manifest._asdict()))
    os.replace(scratch / MANIFEST, out / MANIFEST)
    if old and old.id != manifest.id:
        for path in old.paths():
            (out / path).unlink(missing_ok=True)
        with suppress(OSError):
            (out / old.id).rmdir()
