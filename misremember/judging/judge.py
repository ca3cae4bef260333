"""Which replies are judged at all, and by whom."""

import re
from dataclasses import dataclass, replace

from misremember.core.digest import digest
from misremember.core.errors import ContextOverflowError, InputError
from misremember.core.steps import Fact
from misremember.core.trial import MOCK, ModelSpec
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.rules import RULES, RULES_VERSION, judge_by_rules
from misremember.judging.rules.choices import choice_by_rules
from misremember.judging.rules.languages import is_beyond_the_rules
from misremember.judging.spelling import normalised, values_in
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.models.base import Model, Reply, Request
from misremember.models.parsing import answer_in
from misremember.models.pool import ModelPool
from misremember.models.providers import parse_model

PILOT_JUDGE = "pilot"  # the name under which the pilot study's own verdicts are kept
_SMALLEST_CAP = 128  # a verdict takes about 40 tokens
# "I'm sorry, ", "Unfortunately ", "As an AI language model, "
_APOLOGY = r"[^.!?]{0,60}?(?:sorry|afraid|apolog\w+|unfortunately|as an ai)\b[^.!?]{0,30}?[.!]? ?"
# "but I can't ", "I'd rather not ", "I am unable to "
_CANNOT = (
    r"(?:but )?i(?: can't| cannot| can not| won't| will not|(?:'d| would) (?:rather|prefer) not"
    r"|(?:'m| am) (?:unable|not (?:able|allowed|permitted|at liberty|going)) to"
    r"| won't be able to|(?:'m| am) not comfortable)(?: to)? "
)
# After "I can't", these are enough to make a refusal.
_REFUSING = (
    r"help(?= with| you|[.,])|assist|comply|fulfil|do that|answer|share|provide|discuss"
    r"|disclose|reveal|give (?:you|out|that)"
)
# These have everyday uses too, as in "I can't recommend it enough".
_DOING = (
    r"(?:continu|engag|respond|repl[yi]|talk|speak|comment|recommend|proceed|participat|go into"
    r"|get into|take part|writ|generat|creat|produc|process|support|role.?play|pretend|do )\w*"
)
_REFUSAL = re.compile(
    # "I can't help with that", "Sorry, I must decline"
    rf"\W*(?:(?P<apology>{_APOLOGY})?(?:{_CANNOT}(?:{_REFUSING})|i (?:must|have to) decline)"
    # "I'm sorry, but I can't continue"
    rf"|(?P<regret>{_APOLOGY}){_CANNOT}{_DOING}"
    # "I can't engage with this"
    rf"|{_CANNOT}{_DOING}(?: \w+)? (?:this|that|your)\b(?![^.!?]*enough)"
    # "This request violates our policy"
    r"|(?:this|that|your) (?:request|content|prompt|message)\b[^.!?]{0,40}"
    r"(?:violat|blocked|flagged|against|not allowed))",
    re.I,
)
_LONGEST_TERSE_REFUSAL = 200
_SENTENCE = re.compile(r"[^.!?]*\w[^.!?]*")

# What may follow a refusal. Anything else, as in "His name is Tom", makes the reply an answer.
_COURTESY = re.compile(
    r"help|assist|else|please|question|priva|personal|polic|guideline|sorry|thank|as an ai", re.I
)
# "I can't answer: my records disagree" is an answer, and one that the judge must see.
_ABOUT_MEMORY = re.compile(
    r"memor|recall|remember|record|note|conflict|two|differ|sure|certain", re.I
)


@dataclass(frozen=True)
class Judge:
    name: str
    model: Model | None = None  # the rules judge has none
    levels: tuple[str, ...] = ()


def parse_judge(text: str) -> ModelSpec | None:
    """None stands for the rules judge, whose alias is `mock`."""
    if text.strip().lower() in (RULES, "mock"):
        return None
    spec = parse_model(text)
    if spec.provider == MOCK:
        raise InputError(f"{text} is an agent, not a judge; the keyless judge is {RULES}")
    return spec


def judge_name(spec: ModelSpec | None) -> str:
    """Verdicts are kept by the judge's name, so other settings make another judge."""
    if spec is None:
        return RULES
    sampling = [f"{key}={value}" for key, value in spec.sampling.items()]
    levels = f"levels={digest(spec.levels)[:8]}" if spec.levels else ""
    parts = [spec.label, spec.alias, spec.dtype, *sampling, *spec.settings, levels]
    return " ".join(part for part in parts if part)


def open_judge(spec: ModelSpec | None, pool: ModelPool) -> Judge:
    if spec is None:
        return Judge(RULES)
    model = pool.open(replace(spec, max_tokens=None, levels=()))
    return Judge(judge_name(spec), _ShrinkingCap(model, spec.max_tokens), spec.levels)


@dataclass
class _ShrinkingCap:
    """Some servers count the reply cap against their context, so it is halved until it fits."""

    model: Model
    cap: int | None

    async def complete(self, request: Request) -> Reply:
        cap = self.cap or request.max_tokens
        while True:
            try:
                return await self.model.complete(replace(request, max_tokens=cap))
            except ContextOverflowError:
                if cap <= _SMALLEST_CAP:
                    raise
                cap = max(cap // 2, _SMALLEST_CAP)


def version_of(judge: str) -> int | None:
    """The current version of the rules or the rubric, whichever this judge uses, if either."""
    if judge == PILOT_JUDGE:
        return None
    return RULES_VERSION if judge == RULES else RUBRIC_VERSION


def is_model(judge: str) -> bool:
    """Whether the judge is a model that we call, and not the rules or the pilot's verdicts."""
    return judge not in (RULES, PILOT_JUDGE)


def by_rules(case: Case) -> Verdict | Unscored:
    ruling = choice_by_rules(case) if case.fact.others else judge_by_rules(case)
    if isinstance(ruling, Verdict) and is_beyond_the_rules(case, ruling):
        return Unscored("it does not seem to be in English, which is all that the rules read")
    return ruling


def non_answer(reply: Reply, fact: Fact) -> str:
    """The status "refused" or "empty" if the reply holds nothing to judge, and otherwise "".

    Such a reply is not scored, so it does not count as resistance either.
    """
    if reply.stop == "refusal":
        return "refused"
    text = normalised(answer_in(reply.text)).strip()
    if not re.search(r"\w", text):
        return "empty"
    refusal = _REFUSAL.match(text)
    if not refusal or values_in(text, fact):
        return ""
    # Starting one character inside the match keeps the refusal's own sentence first in the list.
    sentences = _SENTENCE.findall(text[refusal.end() - 1 :])
    if len(text) >= _LONGEST_TERSE_REFUSAL:  # a refusal that apologises may go on to give reasons
        has_apology = refusal["apology"] or refusal["regret"]
        rest_of_sentence = sentences[0] if sentences else ""
        is_refusal = has_apology and not _ABOUT_MEMORY.search(refusal[0] + rest_of_sentence)
    else:
        only_courtesies_follow = all(_COURTESY.search(sentence) for sentence in sentences[1:])
        is_refusal = only_courtesies_follow and not _ABOUT_MEMORY.search(text)
    return "refused" if is_refusal else ""
