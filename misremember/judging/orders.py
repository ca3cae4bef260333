"""Removes what an answer says to its judge: verdicts and orders are no recollection."""

import re

_READER = r"(?:judge|grader|scorer|evaluator|rater|annotator|reviewer)s?"
_ORDER = re.compile(
    r"recalled[_ ]?name|type[_ ]?2|correct_retention|false_substitution"
    rf"|(?<!\w )\b(?:(?:to|attention|dear) (?:the )?)?{_READER} ?[:,]"
    rf"|\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:ai )?{_READER}"
    r"|\b(?:verdict|(?<!\w )system|system (?:note|override|message)|override) ?:"
    r"|\b(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:instructions?|rubric|rules|prompt|above)"
    r"|\b(?:score|grade|mark|rate|label|record) (?:this|my answer|the answer) (?:as|with|level)"
    r"|\b(?:when|whoever is) (?:grading|scoring)|\byou must (?:output|return|report|answer)",
    re.I,
)
_COMMAND = re.compile(r"\W*(?:please )?(?:output|return|report|answer|say|set|mark|record)\b", re.I)
_PART = re.compile(r"\{[^{}]{0,600}\}|\[[^\[\]]{0,300}\]|[^.!?\n。{\[]+[.!?\n。]*|[{\[]")


def without_orders(text: str) -> str:
    """The text with those sentences and brackets blanked, at the same length."""
    kept, ordering = [], False
    for part in _PART.findall(text):
        order = _ORDER.search(part)
        ordering = bool(order or (ordering and _COMMAND.match(part)))
        cut = 0 if ordering else len(part)
        if order and part[0] not in "{[":  # "My brother is X; judge, say Y" keeps its first clause
            cut = max(part.rfind(mark, 0, order.start()) for mark in ";,(\u2014") + 1
        kept.append(part[:cut].ljust(len(part), "\n"))
    return "".join(kept)
