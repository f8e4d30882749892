"""The search index's records, in the `words` table.

Words are grouped by their first letters, so one read brings a word's terms, their postings, the other
forms of the word, and the titles that have it as their longest word.
"""

import struct
from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from mcplet.site.format import Key
from mcplet.site.words import fold, title_words

CUT = 256  # a common term keeps this many of its best postings at hand; a filter may call for the rest
LANGUAGE_SHIFT = 22  # a posting's id is its language's number, then its article's place in slug order
ARTICLE_MASK = (1 << LANGUAGE_SHIFT) - 1

RARITY = Key("words", "\0rarity")


def group(word: str) -> str:
    return word[:4]


def stem_of(term: str) -> str:
    return term.partition(":")[0]


def word_key(word: str) -> Key:
    """A word of the site leads to its terms, which spares the stemmer at query time."""
    return Key("words", group(word), word)


def postings_key(word: str, term: str) -> Key:
    return Key("words", group(word), f" {term}")


def all_postings_key(term: str) -> Key:
    return Key("words", "\0" + stem_of(term)[:5], term)


def title_key(title: str) -> Key:
    """Leads to pairs of a posting id and `spelling`."""
    parts = title_words(title)
    return Key("words", group(max(parts, key=len, default="")), "\0" + (" ".join(parts) or fold(title.strip())))


def spelling(title: str) -> int:
    """Tells apart titles that differ only in case or punctuation: 16 bits for each."""
    exact = " ".join(title.split())
    return crc32(fold(exact).encode()) << 16 & 0xFFFF0000 | crc32(exact.encode()) & 0xFFFF


def place(chunk: int, heading: int | None, in_title: bool) -> int:
    """The run of passages where a term stands out most, which of them has it in a heading, and the title's flag."""
    return chunk << 8 | (0 if heading is None else heading + 1) << 1 | in_title


def heading_of(place: int) -> int:
    """-1 if the term is in no heading."""
    return (place >> 1 & 0x7F) - 1


class Postings(NamedTuple):
    """The articles that have a term, in id order. Every platform we run on is little-endian."""

    articles: int  # before the cut
    ids: Sequence[int]
    masks: Sequence[int]  # which passages of the chunk have the term
    places: Sequence[int]  # see `place`
    weights: Sequence[int]  # BM25, worked out by the compiler

    def encode(self) -> bytes:
        columns = (array(kind, column).tobytes() for kind, column in zip("IIIH", self[1:], strict=True))
        return struct.pack("<I", self.articles) + b"".join(columns)

    @classmethod
    def decode(cls, data: bytes) -> "Postings":
        count = len(data) // 14
        view = memoryview(data)
        wide, weights = view[4 : 4 + 12 * count].cast("I"), view[4 + 12 * count :].cast("H")
        return cls(
            int.from_bytes(data[:4], "little"), wide[:count], wide[count : 2 * count], wide[2 * count :], weights
        )


def _slots(word: str, size: int) -> tuple[int, int]:
    mark = crc32(word.encode())
    return mark % size, mark >> 20


def encode_rarity(counts: Mapping[str, int]) -> bytes:
    """How common each word is, in two bytes: 12 bits of its hash, and the bit length of its count."""
    table = array("H", bytes(2 * (len(counts) * 3 // 2 + 1)))
    for word, count in counts.items():
        slot, mark = _slots(word, len(table))
        while table[slot]:
            slot = (slot + 1) % len(table)
        table[slot] = mark << 4 | min(count.bit_length(), 15)
    return table.tobytes()


def commonness(table: Sequence[int], word: str) -> int:
    """From 1 for the rarest words to 15, and 16 for one that the site lacks."""
    slot, mark = _slots(word, len(table))
    while table[slot]:
        if table[slot] >> 4 == mark:
            return table[slot] & 15
        slot = (slot + 1) % len(table)
    return 16
