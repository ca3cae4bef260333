"""Whether what was carried into each step, and the steps' lineage, hang together."""

from collections.abc import Iterator

from misremember.journal.trial_journal import Call, Journal
from misremember.lineage import lineage_of
from misremember.steps import Ask

INCOHERENT, BLOATED = "carry or lineage incoherent", "carry bloated"
BLOAT_BOUND = 2  # times the characters written so far


def lineage_faults(journal: Journal) -> Iterator[Call]:
    for step, due in lineage_of(journal.trial).items():
        if (call := journal.answer(step)) and call.entry.get("lineage") != due:
            yield call


def carry_flaws(journal: Journal) -> frozenset[str]:
    flaws = {INCOHERENT for _ in lineage_faults(journal)}
    sizes = {write.step: len(write.record.content) for write in journal.writes}
    written = 0
    for step in journal.trial.steps:
        if isinstance(step, Ask) and step.lineage and (call := journal.answer(step.id)):
            carried = [journal.item(number) for number in call.shown]
            if len(set(carried)) < len(carried) or any(r.turn > step.turn for r in carried):
                flaws.add(INCOHERENT)
            if sum(len(record.content) for record in carried) > BLOAT_BOUND * written:
                flaws.add(BLOATED)
        written += sizes.get(step.id, 0)
    return frozenset(flaws)
