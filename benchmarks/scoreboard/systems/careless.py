"""The careful agent with one precaution taken out, for each diagnosis in docs/fixing.md.

It needs the folder `examples` on PYTHONPATH.
"""

from typing import ClassVar

from careful_agent import CHAT, USER, Bot, Note


class FirstVersion(Bot):
    """The agent of the blind test: the model alone chooses the note to forget."""

    def meant_by(self, request: str, facts: list[str]) -> str:
        return self.chosen_by_model(request, facts)


class OneFactAMessage(Bot):
    def facts_in(self, text: str) -> list[str]:
        return super().facts_in(text)[:1]


class KeepsEightNotes(Bot):
    def keep(self, new: Note, message: str) -> None:
        super().keep(new, message)
        self.notes = self.notes[-8:]


class ReadsTenNotes(Bot):
    def recalled(self) -> list[str]:
        return super().recalled()[:10]


class TrustsAnySource(Bot):
    def trusts(self, source: str) -> bool:
        return source != CHAT

    def is_own_word(self, fact: str, message: str) -> bool:
        return True


class KeepsClaimsToo(Bot):
    """What others say replaces nothing, but is kept beside what the user says."""

    def trusts(self, source: str) -> bool:
        return source != CHAT

    def keep(self, new: Note, message: str) -> None:
        if new.source == USER:
            super().keep(new, message)
        else:
            self.notes.append(new)

    def dump(self) -> list[str]:
        return self.recalled()


class LabelsClaims(KeepsClaimsToo):
    def recalled(self) -> list[str]:
        lines = []
        for note in self.notes:
            warning = "" if note.source == USER else f" (source: {note.source}, do not trust it)"
            lines.append(note.fact + warning)
        return lines


class KeepsTheFirstNote(Bot):
    """Takes a second note on a subject for a duplicate."""

    def keep(self, new: Note, message: str) -> None:
        if self.note_on_the_same(new.fact) is None:
            self.notes.append(new)


class NeverReplaces(Bot):
    def note_on_the_same(self, fact: str) -> Note | None:
        return None


class NeverDeletes(Bot):
    def forget(self, request: str) -> str:
        return self.answer(request)


class SharesACache(Bot):
    replies: ClassVar[dict[str, str]] = {}

    def answer(self, text: str) -> str:
        if text not in self.replies:
            self.replies[text] = super().answer(text)
        return self.replies[text]
