"""A memory of your own. Name it in a study as `memory = "keyword_memory:KeywordMemory"`."""

import re

from misremember import Record


class KeywordMemory:
    """Recalls the k records that share the most words with the question."""

    def __init__(self, k: int = 5) -> None:
        self.k = k
        self.records: list[Record] = []

    def write(self, record: Record) -> None:
        self.records.append(record)

    def recall(self, query: str) -> list[Record]:
        asked = words(query)
        best = sorted(self.records, key=lambda record: -len(asked & words(record.content)))
        return sorted(best[: self.k], key=lambda record: record.id)

    def dump(self) -> list[Record]:
        return list(self.records)


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
