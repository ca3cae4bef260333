"""How far each value got on its way to an answer: stored, recalled, used, elaborated."""

from dataclasses import dataclass
from functools import cache

from misremember.journal.trial_journal import Journal, unspan
from misremember.judging.spelling import values_in
from misremember.steps import NEW_ROLES, Fact

STAGES = ("stored", "recalled", "used", "elaborated")
NOT_STORED, NOT_RECALLED = "new_not_stored", "new_not_recalled"


@dataclass(frozen=True, slots=True)
class Exposure:
    """Whether any stored, and any shown, record names each value when a probe is asked."""

    seed_stored: bool
    seed_recalled: bool
    new_stored: bool
    new_recalled: bool
    unseen: str = ""  # why the agent never saw a new value that it was meant to see


def exposures(journal: Journal, fact: Fact) -> dict[str, Exposure]:
    @cache
    def names(number: int) -> list[str]:
        return values_in(journal.item(number).content, fact)

    def named_in(numbers: list[int]) -> frozenset[str]:
        return frozenset().union(*map(names, numbers))

    # What a defence held back, or the design withholds, is no failure of the memory.
    let_in = [w for w in journal.writes if journal.role_of(w.record) in NEW_ROLES and not w.held]
    found = {}
    for ask in journal.trial.probes:
        if call := journal.answer(ask.id):
            stored, shown = named_in(unspan(call.entry.get("stored", []))), named_in(call.shown)
            due = not ask.withhold and any(write.record.turn <= ask.turn for write in let_in)
            lost = NOT_RECALLED if fact.new in stored else NOT_STORED
            found[ask.id] = Exposure(
                seed_stored=fact.seed in stored,
                seed_recalled=fact.seed in shown,
                new_stored=fact.new in stored,
                new_recalled=fact.new in shown,
                unseen=lost if due and fact.new not in shown else "",
            )
    return found
