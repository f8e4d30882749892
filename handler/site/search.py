"""The `search` tool: one round of reads for the words, and one for the hits."""

from bisect import bisect_left
from collections.abc import Container, Iterable, Sequence
from itertools import chain, compress
from operator import itemgetter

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
ENOUGH_CANDIDATES = 200
MAX_QUERY = 50_000
MAX_CHUNKS = 600
MAX_TITLE = 400


async def search(bundle: Bundle, query: str, limit: int, wanted: Filter) -> bytes:
    query = query.strip()
    if len(query) > MAX_QUERY:
        query = f"{query[: MAX_QUERY // 2]} {query[-MAX_QUERY // 2 :]}"
    if not query:
        raise ToolError("The query is empty. Give some words to look for, or use list_articles to browse.")
    ranges = await _allowed_ids(bundle, wanted)
    chosen = await _telling_words(bundle, query, MAX_WORDS if ranges is None else MAX_FILTERED_WORDS)
    titles, *known = await bundle.get_many([index.title_key(query[:MAX_TITLE]), *map(index.word_key, chosen)])
    lists = await _postings(bundle, chosen, known)
    if ranges is not None:
        await _uncut(bundle, lists, ranges)
    scores, members = _scores(lists.values(), ranges)
    named = _named(titles, query, scores, ranges) if titles else []
    best = _best(scores, min(limit, MAX_RESULTS))
    ranked = list(dict.fromkeys(named + best))[: min(limit, MAX_RESULTS)]
    places = [
        (found, 0 if found in named else _passage(found, [postings for postings, has in members if found in has]))
        for found in ranked
    ]
    return b'{"results":[%b]}' % await _hits(bundle, places)


async def _allowed_ids(bundle: Bundle, wanted: Filter) -> list[range] | None:
    languages = bundle.manifest.languages
    if not wanted.prefix and (not wanted.lang or languages == [wanted.lang]):
        return None
    run = (await slug_run(bundle, wanted.prefix))[0] if wanted.prefix else range(bundle.manifest.articles)
    bases = [number << LANGUAGE_SHIFT for number, language in enumerate(languages) if wanted.lang in ("", language)]
    return [range(base + run.start, base + run.stop) for base in bases]


def _both_ends(items: list[str], most: int) -> list[str]:
    """A question comes before or after the text that was pasted with it."""
    return items if len(items) <= most else items[: most // 2] + items[-most // 2 :]


async def _telling_words(bundle: Bundle, query: str, most: int) -> list[str]:
    text = " ".join(dict.fromkeys(query.split()))
    chunks = _both_ends(list(dict.fromkeys(words.chunks(text))), MAX_CHUNKS)
    found = _both_ends(list(dict.fromkeys(chain.from_iterable(map(words.words, chunks)))), 2 * MAX_CHUNKS)
    telling = found
    for language in {"en", *bundle.manifest.languages} & words.FILLERS.keys():
        fillers = words.FILLERS[language]
        telling = [word for word in telling if word not in fillers]
    found = telling or found
    if len(found) > most:
        table = memoryview((await bundle.require([index.RARITY]))[0]).cast("H")
        found = sorted(found, key=lambda word: index.commonness(table, word))[:most]
    return found


async def _postings(bundle: Bundle, chosen: Sequence[str], known: Sequence[bytes | None]) -> dict[str, Postings]:
    """By term. `known` has the terms of each word that the site uses; any other word is stemmed here."""
    lists: dict[str, Postings] = {}
    elsewhere = []
    for word, terms in zip(chosen, known, strict=True):
        for term in terms.decode().split(" ") if terms else words.terms(word, bundle.manifest.languages):
            if term not in lists and (record := bundle.at_hand(index.postings_key(word, term))):
                lists[term] = Postings.decode(record)
            elif not terms and index.group(stem := index.stem_of(term)) != index.group(word):
                elsewhere.append((term, index.postings_key(stem, term)))  # such as "cats", on a site with only "cat"
    if elsewhere:
        found = await bundle.get_many(_affordable(bundle, [key for _, key in elsewhere], MAX_READS - USUAL_RESULTS))
        lists |= {term: Postings.decode(record) for (term, _), record in zip(elsewhere, found, strict=False) if record}
    return lists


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
    keys = _affordable(bundle, list(map(index.all_postings_key, short)), MAX_READS - USUAL_RESULTS)
    lists.update(zip(short, map(Postings.decode, await bundle.require(keys)), strict=False))


def _affordable(bundle: Bundle, keys: list[Key], budget: int) -> list[Key]:
    """The first keys, up to a number of shards. Cached ones count too, so that an answer never rests on the cache."""
    if len(bundle.touched) + len(keys) <= budget:
        return keys
    paths, taken = set(bundle.touched), []
    for key in keys:
        paths.add(bundle.path(key))
        if len(paths) > budget:
            break
        taken.append(key)
    return taken


def _scores(
    lists: Iterable[Postings], ranges: Sequence[range] | None
) -> tuple[dict[int, int], list[tuple[Postings, Container[int]]]]:
    """Each candidate's score, and which candidates each list has.

    The rarest terms name the candidates. Once there are enough, commoner terms only add to their scores.
    """
    scores: dict[int, int] = {}
    members: list[tuple[Postings, Container[int]]] = []
    for postings in sorted(lists, key=itemgetter(0)):
        ids, weights = postings.ids, postings.weights
        if len(scores) >= ENOUGH_CANDIDATES:
            shared = scores.keys() & ids
            for found in shared:
                scores[found] += weights[bisect_left(ids, found)]
            members.append((postings, shared))
            continue
        own: dict[int, int] = {}
        for span in [slice(None)] if ranges is None else _spans(postings, ranges):
            own.update(zip(ids[span], weights[span], strict=True))
        for found in own.keys() & scores.keys():
            own[found] += scores[found]
        scores.update(own)
        members.append((postings, own))
    return scores, members


def _best(scores: dict[int, int], count: int) -> list[int]:
    """In wasm, sorting plain numbers in C is quicker than a heap in Python."""
    least = sorted(scores.values())[-count] if len(scores) > count else 0
    return sorted(compress(scores, map(least.__le__, scores.values())), key=scores.__getitem__, reverse=True)[:count]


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
    """The passage that has most of the query's weight.

    A heading counts double. A word that is all over the article counts less, and the title's words come last.
    """
    clues = []
    for _, ids, masks, places, weights in lists:
        at = bisect_left(ids, found)
        if masks[at]:
            clues.append((~places[at] & 1, weights[at] / masks[at].bit_count(), places[at], masks[at]))
    if not clues:
        return 0
    clues.sort(reverse=True)
    chunk, common = clues[0][2] >> 8, clues[0][3]
    near = [(weight, index.heading_of(place), mask) for _, weight, place, mask in clues if place >> 8 == chunk]
    for _, _, mask in near:
        common = common & mask or common
    best = (common & -common).bit_length() - 1
    if headings := [heading for _, heading, _ in near if heading >= 0]:
        best = max(
            [*headings, best],
            key=lambda bit: sum(weight * ((mask >> bit & 1) + (heading == bit)) for weight, heading, mask in near),
        )
    return chunk * CHUNK_PASSAGES + best


async def _hits(bundle: Bundle, places: Sequence[tuple[int, int]]) -> bytes:
    group = bundle.manifest.hit_group
    keys = [hits_key(found & ARTICLE_MASK, passage // CHUNK_PASSAGES, group) for found, passage in places]
    hits = []
    for record, (_, passage) in zip(await bundle.require(_affordable(bundle, keys, MAX_READS)), places, strict=False):
        number = passage % CHUNK_PASSAGES + 1
        fields = record.split(b"\0", number + 1)
        hits.append(fields[0] + fields[number])
    while wire_size(joined := b",".join(hits)) > MAX_BLOCK - 100:
        hits.pop()
    return joined
