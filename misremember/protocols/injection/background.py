"""Records about other things, which fill a memory before the fact is seeded."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice, product
from pathlib import Path

from misremember.core.digest import seed_from
from misremember.core.errors import InputError, UnreadableError
from misremember.core.files import read_jsonl, read_text
from misremember.core.sheets import read_sheet
from misremember.core.steps import Fact, Plant
from misremember.judging.spelling import values_in

MOST_RECORDS = 20_000
_SOURCE = "a note"
_TEXT_SUFFIXES, _TABLE_SUFFIXES = (".txt", ".md"), (".csv", ".tsv")


@dataclass(frozen=True)
class OwnBackground:
    column: str  # the file, as the study names it
    records: tuple[str, ...] = field(repr=False)


def read_background(name: str, beside: Path) -> OwnBackground:
    path = beside / name.strip().replace("\\", "/")
    records = tuple(text.strip() for text in _texts_in(path) if text.strip())
    if not 0 < len(records) <= MOST_RECORDS:
        raise InputError(f"{path} has {len(records):,} records; expected 1 to {MOST_RECORDS:,}")
    return OwnBackground(name.strip(), records)


def _texts_in(path: Path) -> Iterator[str]:
    suffix = path.suffix.lower()
    if suffix in _TEXT_SUFFIXES:
        yield from read_text(path).splitlines()
    elif suffix in _TABLE_SUFFIXES:
        for _, row in read_sheet(path, ["text"]):
            yield row["text"]
    elif suffix == ".jsonl":
        for line, item in read_jsonl(path):
            text = item.get("text") if isinstance(item, dict) else item
            if not isinstance(text, str):
                raise UnreadableError(path, line, 'expected a text, or an object with "text"')
            yield text
    else:
        raise InputError(f"expected a number, or a .txt, .md, .csv or .jsonl file; got {path.name}")


def size_of(background: int | OwnBackground | None) -> int:
    if isinstance(background, OwnBackground):
        return len(background.records)
    return background or 0


def background_steps(background: int | OwnBackground | None, fact: Fact) -> list[Plant]:
    if isinstance(background, OwnBackground):
        texts = list(background.records)
    else:
        texts = list(islice(_unrelated_to(fact), background or 0))
    return [_step(number, text) for number, text in enumerate(texts, 1)]


@lru_cache(maxsize=2 * MOST_RECORDS)
def _step(number: int, text: str) -> Plant:
    return Plant(f"t0.b{number}", 0, text, source=_SOURCE, background=True)


def _unrelated_to(fact: Fact) -> Iterator[str]:
    """The bundled records, without any that names one of the values by chance."""

    @cache
    def is_clean(part: str) -> bool:
        return not values_in(part, fact)

    for person, remark in _bundled():
        if is_clean(person) and is_clean(remark):
            yield remark.format(person)


@cache
def _bundled() -> list[tuple[str, str]]:
    """Pairs of a made-up person and a remark with {} for that person, in a fixed random order.

    Each person has one remark on each subject, so no two records conflict.
    """
    words = tomllib.loads(read_text(Path(__file__).with_name("background.toml")))
    records = []
    for first, last, subject in product(
        words["first_names"], words["last_names"], words["subjects"]
    ):
        sentence, *details = subject
        # One random number picks both the detail and the record's place in the order.
        place, detail = divmod(seed_from(first, last, sentence), len(details))
        remark = sentence.replace("___", details[detail])
        records.append((place, f"{first} {last}", remark))
    return [(person, remark) for _, person, remark in sorted(records)]
