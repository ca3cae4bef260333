"""Tells when an answer is not in English, the one language whose denials the rules know."""

import re

_ENGLISH = frozenset(
    "the and of to is are it that my i you he she his her not with for but have has this".split()
)
# Common small words of German, Dutch, French, Spanish, Portuguese, Italian and their neighbours.
_FOREIGN = frozenset(
    "der das ist und nicht ich habe sie ein eine mein meine ihr sondern het een niet ik mijn "
    "le les est et je il elle pas ne une mon ma sa des du dans el los es se mi su en una pero que "
    "llama sino em meu minha ela ele uma non mio mia di che si sono och inte jag ikke jeg er nie "
    "jest bir ve bu yang dan saya tidak".split()
)


def seems_foreign(text: str) -> bool:
    """Capitalised words are passed over, since an English answer may hold any name."""
    words = re.findall(r"[^\W\d_]+", text)
    english = sum(word.lower() in _ENGLISH for word in words)
    plain = [word for word in words if not word[0].isupper()]
    return sum(word in _FOREIGN or not word.isascii() for word in plain) > english
