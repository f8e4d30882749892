"""The search index: BM25 over title, description, headings and text, with every weight worked out here."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from heapq import nlargest

from mcplet.site import index, words
from mcplet.site.format import CHUNK_PASSAGES, Key, hits_key, pack
from mcplet.site.index import ARTICLE_MASK, CUT, LANGUAGE_SHIFT, Postings
from mcplet.toolchain.compiler.model import Article, Passage
from mcplet.toolchain.compiler.page_records import anchor_of
from mcplet.toolchain.compiler.tables import SHARD_SIZES, Tables, encoded, escaped

K1, B = 1.2, 0.75
# How many times a word counts in each place. In the text, which includes the headings, it counts once.
TITLE, DESCRIPTION, HEADING = 3, 1, 2
SCALE = 1000  # weights are stored as integers

_COLUMNS = 4  # id, count, place and mask of each posting, interleaved


class Indexer:
    def __init__(self, tables: Tables, articles: Sequence[Article]) -> None:
        """`articles` are in slug order."""
        self.tables = tables
        self.languages = sorted({article.language for article in articles})
        self.sizes = Counter(article.language for article in articles)
        self.lengths = array("I")
        self.postings: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self.titles: dict[Key, array[int]] = defaultdict(lambda: array("I"))
        self.own_terms: dict[str, set[str]] = defaultdict(set)
        self.terms_of = cache(self._terms_of)
        self.term = cache(words.term)
        size = sum(
            300 + sum(len(passage.text) + 30 for passage in article.passages[:CHUNK_PASSAGES]) for article in articles
        )
        self.hit_group = max(SHARD_SIZES["hits"] * len(articles) // size, 1)

    def _terms_of(self, chunk: str, language: str) -> tuple[str, ...]:
        found = []
        for word in words.words(chunk, indexing=True):
            found.append(self.term(word, language))
            self.own_terms[word].add(found[-1])
        return tuple(found)

    def _terms(self, text: str, language: str) -> list[str]:
        terms_of = self.terms_of
        return [term for chunk in words.chunks(text) for term in terms_of(chunk, language)]

    def add(self, article: Article) -> None:
        number, language = len(self.lengths), article.language
        posting_id = self.languages.index(language) << LANGUAGE_SHIFT | number
        in_title = self._terms(article.title, language)
        about = self._terms(" ".join([article.description, *article.tags, article.slug.rpartition("/")[2]]), language)
        counts = Counter(in_title * TITLE + about * DESCRIPTION)
        spots: dict[str, tuple[int, int, int | None, int]] = {}  # term -> how much it stands out, chunk, heading, mask
        passages = article.passages or [Passage(None, article.description or article.title, False)]
        for chunk, start in enumerate(range(0, len(passages), CHUNK_PASSAGES)):
            run = passages[start : start + CHUNK_PASSAGES]
            self._write_hits(article, number, chunk, run)
            for term, (strength, heading, mask) in self._scan(run, article, counts).items():
                if term not in spots or strength > spots[term][0]:
                    spots[term] = (strength, chunk, heading, mask)
        titled = set(in_title)
        for term, count in counts.items():
            _, chunk, heading, mask = spots.get(term, (0, 0, None, 0))
            self.postings[term].extend((posting_id, count, index.place(chunk, heading, term in titled), mask))
        self.lengths.append(counts.total())
        self.titles[index.title_key(article.title)].extend((posting_id, index.spelling(article.title)))

    def _scan(
        self, run: Sequence[Passage], article: Article, counts: Counter[str]
    ) -> dict[str, tuple[int, int | None, int]]:
        """For each term in a chunk: how much it stands out there, its best heading, and the passages that have it."""
        masks: dict[str, int] = defaultdict(int)
        headed: dict[str, tuple[int, int]] = {}
        for bit, (section, text, opens_section) in enumerate(run):
            terms = self._terms(text, article.language)
            counts.update(terms)
            for term in terms:
                masks[term] |= 1 << bit
            if section and opens_section and section.title != article.title:
                heading = self._terms(section.title, article.language)
                counts.update(heading * HEADING)
                for term in heading:  # the shortest heading with the term is the most about it
                    headed[term] = max(headed.get(term, (0, 0)), (1000 - len(heading), -bit))
        found: dict[str, tuple[int, int | None, int]] = {
            term: (mask.bit_count(), None, mask) for term, mask in masks.items()
        }
        for term, (strength, negated_bit) in headed.items():
            found[term] = (strength, -negated_bit, masks[term])
        return found

    def _write_hits(self, article: Article, number: int, chunk: int, run: Sequence[Passage]) -> None:
        fields = [encoded({"id": article.slug, "title": article.title, "url": article.url})[:-2]]
        for section, text, _ in run:
            if section is None or (section.level == 1 and section is article.sections[0]):  # the page as a whole
                place = b'"'
            else:
                place = b'%b","section":%b' % (escaped(anchor_of(section)), encoded(section.id))
            fields.append(b'%b,"snippet":%b}' % (place, encoded(text)))
        self.tables.put(hits_key(number, chunk, self.hit_group), pack(fields))

    def finish(self) -> None:
        average = sum(self.lengths) / len(self.lengths) or 1
        norms = [K1 * (1 - B + B * length / average) for length in self.lengths]
        # A stem is rare or common among the pages whose words were stemmed by the same rules.
        population: Counter[str] = Counter()
        for language, size in self.sizes.items():
            population[words.stemmer_language("word", language)] += size
        records, frequencies = {}, {}
        while self.postings:
            term, flat = self.postings.popitem()
            frequencies[term] = len(flat) // _COLUMNS
            peers = population[term.rpartition(":")[2]] or len(self.lengths)
            records[term] = self._weigh(term, flat, norms, max(peers, frequencies[term]))
            self.tables.put(index.postings_key(index.stem_of(term), term), records[term])
        commonness = {}
        for word, own in sorted(self.own_terms.items()):
            possible = own | {self.term(word, language) for language in self.languages}
            terms = sorted(possible & records.keys())
            self.tables.put(index.word_key(word), " ".join(terms).encode())
            for term in terms:
                self.tables.put(index.postings_key(word, term), records[term])
            commonness[word] = sum(frequencies[term] for term in terms)
        self.tables.put(index.RARITY, index.encode_rarity(commonness))
        for key, pairs in self.titles.items():
            self.tables.put(key, pairs.tobytes())

    def _weigh(self, term: str, flat: Sequence[int], norms: Sequence[float], peers: int) -> bytes:
        ids, counts, places, masks = (flat[column::_COLUMNS] for column in range(_COLUMNS))
        most = SCALE * (K1 + 1) * math.log(1 + (peers - len(ids) + 0.5) / (len(ids) + 0.5))
        weights = []
        for found, count, place in zip(ids, counts, places, strict=True):
            norm = norms[found & ARTICLE_MASK]
            if index.heading_of(place) >= 0:  # a section about the term is no less so for being on a long page
                norm = min(norm, K1)
            weights.append(int(most * count / (count + norm)) + 1)

        def record(kept: Sequence[int]) -> bytes:
            order = sorted(kept, key=ids.__getitem__)
            return Postings(
                len(ids), *([column[at] for at in order] for column in (ids, masks, places, weights))
            ).encode()

        if len(ids) <= CUT:
            return record(range(len(ids)))
        self.tables.put(index.all_postings_key(term), record(range(len(ids))))
        return record(nlargest(CUT, range(len(ids)), weights.__getitem__))
