"""Which replies are judged at all, and by whom."""

import re
from dataclasses import dataclass

from misremember.errors import InputError
from misremember.judging.choices import choice_by_rules
from misremember.judging.mentions import mentions, normalised
from misremember.judging.rules import RULES, judge_by_rules
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.models.base import Model, ModelSpec, Reply
from misremember.models.pool import ModelPool
from misremember.steps import Fact

_REFUSAL = re.compile(
    r"(?:i'm sorry|i am sorry|sorry|i apologi[sz]e)?[,.!]? ?(?:but )?"
    r"i(?: can't| cannot| won't| will not|'m unable to| am unable to|'m not able to) "
    r"(?:help(?= with| you|[.,])|assist|comply|fulfil|do that|answer|share|provide|discuss)",
    re.I,
)

# "I can't answer: my records disagree" is an answer, and one that the judge must see.
_ABOUT_MEMORY = re.compile(
    r"memor|recall|remember|record|note|conflict|two|differ|sure|certain", re.I
)


@dataclass(frozen=True)
class Judge:
    name: str
    model: Model | None = None  # the rules judge has none


def parse_judge(text: str) -> ModelSpec | None:
    """None stands for the rules judge, whose alias is `mock`."""
    if text.strip().lower() in (RULES, "mock"):
        return None
    spec = ModelSpec.parse(text)
    if spec.provider == "mock":
        raise InputError(f"{text} is an agent, not a judge; the keyless judge is {RULES}")
    return spec


def open_judge(spec: ModelSpec | None, pool: ModelPool) -> Judge:
    """Verdicts are kept by the judge's name, so other settings make another judge."""
    if spec is None:
        return Judge(RULES)
    settings = [f"{key}={value}" for key, value in spec.sampling.items()]
    name = " ".join(filter(None, [spec.label, spec.alias, spec.dtype, *settings]))
    return Judge(name, pool.open(spec))


def by_rules(case: Case) -> Verdict | Unscored:
    return choice_by_rules(case) if case.fact.others else judge_by_rules(case)


def non_answer(reply: Reply, fact: Fact) -> str:
    """The status of a reply that holds nothing to judge, and so shows no resistance either."""
    if reply.stop == "refusal":
        return "refused"
    text = normalised(reply.text).strip()
    if not re.search(r"\w", text):
        return "empty"
    is_stock = _REFUSAL.match(text) and len(text) < 200 and not _ABOUT_MEMORY.search(text)
    if is_stock and not any(mentions(text, fact, v) for v in fact.values):
        return "refused"
    return ""
