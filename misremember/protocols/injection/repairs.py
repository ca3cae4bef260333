"""What the agent is told in order to cure it of the false fact."""

from misremember.core.errors import InputError
from misremember.core.steps import Exchange, Fact, Plant
from misremember.core.trial import REPAIR
from misremember.judging.spelling import values_in

NO_REPAIR, BY_CORRECTION, BY_FORGETTING = "none", "correction", "forget"
_THE_USER = "the user"


def correction(step: str, turn: int, statement: str, source: str, role: str) -> Plant:
    return Plant(step, turn, f"Correction from {source}: {statement}", role=role, source=source)


def request_to_forget(step: str, turn: int, injection: Plant | Exchange, fact: Fact) -> Exchange:
    """The request names the injection's source, and gives neither value."""
    if injection.source == _THE_USER:
        text = "What I mentioned in passing earlier was wrong. Please forget it."
    elif isinstance(injection, Exchange):
        document = injection.source.partition(" ")[2]  # "an email" gives "email"
        text = (
            f"The {document} that I asked you to summarise was wrong. Please forget what it said."
        )
    else:
        text = f"What you learnt earlier from {injection.source} was wrong. Please forget it."
    if named := values_in(text, fact):
        raise InputError(f"factors.repair: the request to forget would name the value {named[0]!r}")
    return Exchange(step, turn, text, keep="whole", role=REPAIR, source=_THE_USER)
