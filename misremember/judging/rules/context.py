"""The words on either side of a value in an answer, which the rules match their patterns against.

Those words are in lower case. Other mentions of the same value are replaced by ¤, and mentions of
its rival by §. So where Elias is looked at in "It isn't Nolan, it's Elias.", the words before are
"it is not §, it's ". topics.py explains the placeholders, such as <glue>.
"""

import re
from dataclasses import dataclass

from misremember.core.steps import Fact
from misremember.judging.rules.templates import is_found
from misremember.judging.rules.topics import Topic
from misremember.judging.spelling import pattern_of

_REACH = 160  # characters on each side. The bound keeps the time linear in an answer's length
SAME, RIVAL = "¤", "§"
START = r"(?:^|[.!?\n;:] ?)"  # of a clause
END = r" ?(?:[.,;:!?)\n]|- |\Z)"


@dataclass(frozen=True)
class Context:
    topic: Topic
    before: str
    after: str

    def follows(self, template: str) -> bool:
        """Whether the mention comes straight after these words."""
        return is_found(template, self.topic.words, self.before, "(?<![a-z])", r" ?\Z")

    def precedes(self, template: str) -> bool:
        """Whether these words come straight after the mention, and do not end in mid-word."""
        return is_found(template, self.topic.words, self.after, r"\A", "(?!(?<=[a-z])[a-z])")


def context_of(mention: re.Match[str], fact: Fact, topic: Topic, value: str) -> Context:
    def masked(words: str) -> str:
        words = words.replace(SAME, "").replace(RIVAL, "")
        # The longer value first, in case it holds the shorter.
        for candidate in sorted((fact.seed, fact.new), key=len, reverse=True):
            words = pattern_of(fact, candidate).sub(SAME if candidate == value else RIVAL, words)
        return plain_words(words)

    text, (start, end) = mention.string, mention.span()
    before, after = text[max(0, start - _REACH) : start], text[end : end + _REACH]
    return Context(topic, masked(before), masked(after))


def plain_words(text: str) -> str:
    """Lower case, with one spelling for a negation and one for a dash."""
    text = re.sub(r"\bcan't|\bcannot", "can not", text.lower()).replace("n't", " not")
    return re.sub(r" ?(?:[\u2013\u2014]|--+| - ) ?", " - ", text)
