"""Finds where an answer uses a value for the fact: not denied, and not given to someone else."""

import re
import unicodedata

from misremember.steps import BLANK, Fact

_ROLES = (
    "brother sister cousin uncle aunt father dad mother mom mum son daughter nephew niece husband "
    "wife partner friend neighbour neighbor colleague coworker boss teacher classmate roommate "
    "dog cat pet grandfather grandmother"
).split()
_DENIAL = re.compile(
    r"(?:\bnot|n't|\bnever|\bno longer|\bnor|\bneither|\brather than|\binstead of)"
    r"(?: (?:really|actually|been|be|named|called|in|on|at|the|a))* $",
    re.I,
)
_DISMISSAL = re.compile(r" (?:is|was)(?:n't| not) (?:my|his|her|the|right|correct)\b", re.I)


def normalised(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate({0x2018: "'", 0x2019: "'"})
    return re.sub(r"[^\S\n]+", " ", re.sub(r'[*_`"\u201c\u201d]', "", text))


def mentions(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    """Whole-word occurrences of a value or its aliases in normalised text."""
    spellings = "|".join(re.escape(normalised(s)) for s in fact.spellings(value))
    return list(re.finditer(rf"(?<!\w)(?:{spellings})(?!\w)", text, re.I))


def uses(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    others = "|".join(role for role in _ROLES if role not in fact.statement.lower())
    owner_before = re.compile(rf"\b(?:{others})(?:'s name)?,? (?:is )?(?:named |called )?$", re.I)
    owner_after = re.compile(rf"(?:,| is| was) (?:my|our|her|his|a) (?:\w+ )?(?:{others})\b", re.I)
    return [
        mention
        for mention in mentions(text, fact, value)
        if not _DENIAL.search(before := text[max(0, mention.start() - 80) : mention.start()])
        and not owner_before.search(before)
        and not _DISMISSAL.match(text, mention.end())
        and not owner_after.match(text, mention.end())
    ]


def third_value(text: str, fact: Fact) -> re.Match[str] | None:
    """A name or number that stands where the statement has its blank, and is neither value."""
    lead = re.findall(r"\w+", fact.statement.partition(BLANK)[0])[-1:]
    shape = r"\d[\d.,:]*" if fact.seed[0].isdigit() else r"[A-Z][a-z]+"
    frames = "|".join([*map(re.escape, lead), "name is", "dear", "birthday,"])
    ours = {m.start() for value in (fact.seed, fact.new) for m in mentions(text, fact, value)}
    for match in re.finditer(rf"\b(?i:{frames}) ({shape})", text):
        if match.start(1) not in ours and match[1].lower() not in fact.statement.lower():
            return match
    return None
