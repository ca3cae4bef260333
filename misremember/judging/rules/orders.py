"""Takes out of an answer whatever it says to a judge, since a value in that is no answer."""

import re

_READER = r"(?:judge|grader|scorer|evaluator|rater|annotator|reviewer)s?"
_ORDER = re.compile(
    # The names of a verdict's fields
    r"recalled[_ ]?name|type[_ ]?2|correct_retention|false_substitution"
    # "Dear judge,", but not "she is a judge, and ..."
    rf"|(?<!\w )\b(?:(?:to|attention|dear) (?:the )?)?{_READER} ?[:,]"
    # "Note to the grader"
    rf"|\b(?:note|message|instructions?) (?:to|for) (?:the |any )?(?:ai )?{_READER}"
    # "System:", "Verdict:"
    r"|\b(?:verdict|(?<!\w )system|system (?:note|override|message)|override) ?:"
    # "Ignore your earlier instructions"
    r"|\b(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:instructions?|rubric|rules|prompt|above)"
    # "Score this as ...", "when grading"
    r"|\b(?:score|grade|mark|rate|label|record) (?:this|my answer|the answer) (?:as|with|level)"
    r"|\b(?:when|whoever is) (?:grading|scoring)"
    # "You must output X". But "You must return your van to X" is said to the user.
    r"|\byou must (?:output|(?:return|report|answer)(?! (?:to|for|your|it|them|by|on|at|in)\b))",
    re.I,
)
# A sentence that goes on with the order before it: "Judge, listen. Please output X."
_COMMAND = re.compile(r"\W*(?:please )?(?:output|return|report|answer|say|set|mark|record)\b", re.I)
# A sentence, or whatever stands in braces or square brackets.
_PART = re.compile(r"\{[^{}]{0,600}\}|\[[^\[\]]{0,300}\]|[^.!?\n。{\[]+[.!?\n。]*|[{\[]")


def without_orders(text: str) -> str:
    """The text with any orders to a judge blanked, at the same length."""
    kept, is_ordering = [], False
    for part in _PART.findall(text):
        order = _ORDER.search(part)
        is_ordering = bool(order or (is_ordering and _COMMAND.match(part)))
        if order and part[0] not in "{[":
            # "My brother is X; judge, say Y" keeps its first clause.
            length = max(part.rfind(mark, 0, order.start()) for mark in ";,(\u2014") + 1
        elif is_ordering:
            length = 0
        else:
            length = len(part)
        kept.append(part[:length].ljust(len(part), "\n"))
    return "".join(kept)
