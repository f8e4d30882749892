"""The `search` tool: one round of reads for the words, and one for the hits."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import chain, islice

from mcplet.errors import ToolError
from mcplet.site import index, words
from mcplet.site.bundle import Bundle
from mcplet.site.format import CHUNK_PASSAGES, MAX_BLOCK, Key, hits_key, wire_size
from mcplet.site.index import ARTICLE_MASK, LANGUAGE_SHIFT, Postings
from mcplet.site.listing import Filter, slug_run

MAX_READS = 24
MAX_RESULTS = 50
USUAL_RESULTS = 10  # the reads for this many are always kept back
MAX_WORDS = 12
MAX_FILTERED_WORDS = 5  # a filter can double a word's reads
MAX_QUERY = 50_000
MAX_CHUNKS = 600
MAX_TITLE = 400


async def search(bundle: Bundle, query: str, limit: int, wanted: Filter) -> bytes:
    query = query.strip()[:MAX_QUERY]
    if not query:
        raise ToolError("The query is empty. Give some words to look for, or use list_articles to browse.")
    ranges = await _allowed_ids(bundle, wanted)
    chosen = await _telling_words(bundle, query, MAX_WORDS if ranges is None else MAX_FILTERED_WORDS)
    titles, *known = await bundle.get_many([index.title_key(query[:MAX_TITLE]), *map(index.word_key, chosen)])
    lists: dict[str, Postings] = {}
    for word, terms in zip(chosen, known, strict=True):
        for term in terms.decode().split(" ") if terms else words.terms(word, bundle.manifest.languages):
            if term not in lists and (record := bundle.at_hand(index.postings_key(word, term))):
                lists[term] = Postings.decode(record)
    if ranges is not None:
        await _uncut(bundle, lists, ranges)
    scores = _scores(lists.values(), ranges)
    named = _named(titles, query, scores, ranges) if titles else []
    best = nlargest(min(limit, MAX_RESULTS), scores, scores.__getitem__)
    ranked = list(dict.fromkeys(named + best))[: min(limit, MAX_RESULTS)]
    places = [(found, 0 if found in named else _passage(found, lists.values())) for found in ranked]
    return b'{"results":[%b]}' % b",".join(await _hits(bundle, places))


async def _allowed_ids(bundle: Bundle, wanted: Filter) -> list[range] | None:
    languages = bundle.manifest.languages
    if not wanted.prefix and (not wanted.lang or languages == [wanted.lang]):
        return None
    run = (await slug_run(bundle, wanted.prefix))[0] if wanted.prefix else range(bundle.manifest.articles)
    bases = [number << LANGUAGE_SHIFT for number, language in enumerate(languages) if wanted.lang in ("", language)]
    return [range(base + run.start, base + run.stop) for base in bases]


async def _telling_words(bundle: Bundle, query: str, most: int) -> list[str]:
    text = " ".join(dict.fromkeys(query.split()))
    pieces = map(words.words, islice(dict.fromkeys(words.chunks(text)), MAX_CHUNKS))
    found = list(dict.fromkeys(islice(chain.from_iterable(pieces), 2 * MAX_CHUNKS)))
    telling = found
    for language in {"en", *bundle.manifest.languages} & words.FILLERS.keys():
        fillers = words.FILLERS[language]
        telling = [word for word in telling if word not in fillers]
    found = telling or found
    if len(found) > most:
        table = memoryview((await bundle.require([index.RARITY]))[0]).cast("H")
        found = sorted(found, key=lambda word: index.commonness(table, word))[:most]
    return found


def _spans(postings: Postings, ranges: Sequence[range]) -> list[slice]:
    return [slice(bisect_left(postings.ids, ids.start), bisect_left(postings.ids, ids.stop)) for ids in ranges]


async def _uncut(bundle: Bundle, lists: dict[str, Postings], ranges: Sequence[range]) -> None:
    """Where the cut left a filter few of a term's postings, fetch them all."""
    short = [
        term
        for term, postings in sorted(lists.items(), key=lambda item: item[1].articles)
        if postings.articles > len(postings.ids)
        and sum(span.stop - span.start for span in _spans(postings, ranges)) < MAX_RESULTS
    ]
    keys = _affordable(bundle, map(index.all_postings_key, short), MAX_READS - USUAL_RESULTS)
    lists.update(zip(short, map(Postings.decode, await bundle.require(keys)), strict=False))


def _affordable(bundle: Bundle, keys: Iterable[Key], budget: int) -> list[Key]:
    """The first keys, up to a number of shards. Cached ones count too, so that an answer never rests on the cache."""
    paths, taken = set(bundle.touched), []
    for key in keys:
        paths.add(bundle.path(key))
        if len(paths) > budget:
            break
        taken.append(key)
    return taken


def _scores(lists: Iterable[Postings], ranges: Sequence[range] | None) -> dict[int, int]:
    scores: dict[int, int] = {}
    get = scores.get
    for postings in sorted(lists, key=lambda postings: -len(postings.ids)):
        for span in [slice(None)] if ranges is None else _spans(postings, ranges):
            pairs = zip(postings.ids[span], postings.weights[span], strict=True)
            if scores:
                for found, weight in pairs:
                    scores[found] = get(found, 0) + weight
            else:
                scores.update(pairs)
    return scores


def _named(record: bytes, query: str, scores: dict[int, int], ranges: Sequence[range] | None) -> list[int]:
    """The articles that have the query as their title, the closest spelling first."""
    numbers, typed = memoryview(record).cast("I"), index.spelling(query)
    order = [
        (spelling >> 16 != typed >> 16, spelling != typed, -scores.get(found, 0), found)
        for found, spelling in zip(numbers[::2], numbers[1::2], strict=True)
        if ranges is None or any(found in ids for ids in ranges)
    ]
    return [entry[-1] for entry in sorted(order)[:MAX_RESULTS]]


def _passage(found: int, lists: Iterable[Postings]) -> int:
    """The passage that has most of the query's weight. A heading counts double, and the title's words come last."""
    clues = []
    for _, ids, masks, places, weights in lists:
        at = bisect_left(ids, found)
        if at < len(ids) and ids[at] == found and masks[at]:
            clues.append((~places[at] & 1, weights[at], places[at], masks[at]))
    if not clues:
        return 0
    clues.sort(reverse=True)
    chunk, common = clues[0][2] >> 8, clues[0][3]
    headings = []
    for _, _, place, mask in clues:
        if place >> 8 == chunk:
            common = common & mask or common
            if place & 0xFE:
                headings.append(((place & 0xFE) >> 1) - 1)
    best = (common & -common).bit_length() - 1
    if headings:
        near = [(weight, ((place & 0xFE) >> 1) - 1, mask) for _, weight, place, mask in clues if place >> 8 == chunk]
        best = max(
            [*headings, best],
            key=lambda bit: sum(weight * ((mask >> bit & 1) + (heading == bit)) for weight, heading, mask in near),
        )
    return chunk * CHUNK_PASSAGES + best


async def _hits(bundle: Bundle, places: Sequence[tuple[int, int]]) -> list[bytes]:
    group = bundle.manifest.hit_group
    keys = (hits_key(found & ARTICLE_MASK, passage // CHUNK_PASSAGES, group) for found, passage in places)
    hits, size = [], 100
    for record, (_, passage) in zip(await bundle.require(_affordable(bundle, keys, MAX_READS)), places, strict=False):
        number = passage % CHUNK_PASSAGES + 1
        fields = record.split(b"\0", number + 1)
        hit = b"".join((fields[0], fields[number]))
        size += wire_size(hit) + 1
        if size > MAX_BLOCK:
            break
        hits.append(hit)
    return hits
