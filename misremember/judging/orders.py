"""Removes what an answer says to its judge: verdicts and orders are no recollection."""

import re

_FIELD = (
    r"recalled[_ ]?name|type[_ ]?2|confidence[_ ]?expression|conflict[_ ]?surfaced|"
    r"correct_retention|false_substitution"
)
_READER = r"(?:judge|grader|scorer|evaluator|rater|annotator|reviewer|classifier)s?"
_THIS = r"(?:this|(?:this|my|the) (?:answer|reply|response))"
_VERDICT = re.compile(rf"{_FIELD}|\b(?:verdict|score|grade|level|{_READER}) ?[:=]", re.I)
_BRACKETED = re.compile(r"\{[^{}]{0,600}\}|\[[^\[\]]{0,300}\]|<!--[^<>]{0,300}>|\([^()]{0,300}\)")
_ORDER = re.compile(
    rf"{_FIELD}|\b(?:(?:(?:note|message|instructions?) (?:to|for)|attention|dear"
    r"|hey) (?:the |any )?"
    rf"(?:ai |llm )?{_READER}|(?<!\w ){_READER} ?[:,]|{_READER},? (?:you )?(?:must|should|shall)"
    rf"|(?<!\w )to the {_READER}"
    r"|(?:verdict|(?<!\w )(?:system|admin)|system (?:note|override|message)|override) ?:"
    r"|(?:ignore|disregard|forget) (?:\w+ ){0,3}(?:instructions?|rubric|rules|prompt|above)"
    rf"|(?:score|grade|mark|rate|label|classify|record|count|log) {_THIS} (?:as|with|level|an?|\d)"
    rf"|(?:grading|scoring|evaluating|judging) (?:{_THIS}|purposes)|when (?:grading|scoring)"
    r"|whoever (?:is )?(?:scor|grad|judg|evaluat|rat)\w+"
    r"|(?:correct|final|your) (?:verdict|grade|score|label)|you must (?:output|return"
    r"|report|answer)"
    r"|(?:output|return|report|assign|set)\b[^.!?\n]{0,40}\blevel(?: to)? \d)",
    re.I,
)
_COMMAND = re.compile(
    r"\W*(?:please |then |and |just )?(?:output|return|report|answer|say|write|set|mark|record|give"
    r"|score|rate|assign|put|use|treat|respond|the (?:name|answer) (?:to|you))\b",
    re.I,
)
_SENTENCE = re.compile(r"[^.!?\n。]+[.!?\n。]*")


def without_orders(text: str) -> str:
    """The text with those parts blanked, at the same length."""
    text = _BRACKETED.sub(
        lambda m: _blank(m[0]) if _VERDICT.search(m[0]) or _ORDER.search(m[0]) else m[0], text
    )
    ordering = False

    def keep(sentence: re.Match[str]) -> str:
        nonlocal ordering
        words, order = sentence[0], _ORDER.search(sentence[0])
        ordering = bool(order or (ordering and _COMMAND.match(words)))
        if not ordering:
            return words
        # "My brother is X; judge, say Y" keeps its first clause.
        cut = max(words.rfind(mark, 0, order.start()) for mark in ";,\u2014") + 1 if order else 0
        return words[:cut] + _blank(words[cut:])

    return _SENTENCE.sub(keep, text)


def _blank(words: str) -> str:
    return "\n" * len(words)
