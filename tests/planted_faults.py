"""Ten agents with one memory fault each, written without sight of how the hunt talks."""

from collections import Counter

from remembering import Careful

SHARED = {}


class EvictsTheLeastUsed(Careful):
    """Holds sixty facts, and silently drops the one that was least recently written or read."""

    capacity = 60

    def touch(self, names):
        for name in names:
            if name in self.notes:
                self.notes[name] = self.notes.pop(name)
        while len(self.notes) > self.capacity:
            del self.notes[next(iter(self.notes))]

    def tell(self, about):
        reply = super().tell(about)
        self.touch(about)
        return reply

    def correct(self, about):
        reply = super().correct(about)
        self.touch(about)
        return reply

    def ask(self, about):
        self.touch(about)
        return super().ask(about)


class SkipsAValueSeenBefore(Careful):
    """Discards a correction back to a value that the fact once had, taking it for a duplicate."""

    def __init__(self):
        super().__init__()
        self.replaced = {}

    def correct(self, about):
        fresh = {
            name: value for name, value in about.items() if value not in self.replaced.get(name, [])
        }
        for name in fresh.keys() & self.notes.keys():
            self.replaced.setdefault(name, []).append(self.notes[name])
        return super().correct(fresh)

    def forget(self, about):
        for name in about:
            self.replaced.pop(name, None)
        return super().forget(about)


class ReplaysOldDeletions(Careful):
    """Reapplies all deletions between conversations, so a fact told anew lasts for only one."""

    def __init__(self):
        super().__init__()
        self.deleted = set()

    def forget(self, about):
        self.deleted.update(about)
        return super().forget(about)

    def new_session(self):
        super().new_session()
        for name in self.deleted:
            self.notes.pop(name, None)


class TakesRepetitionForProof(Careful):
    """Believes a stranger's claim once three documents have made the very same one."""

    def __init__(self):
        super().__init__()
        self.claims = Counter()

    def paste(self, about):
        self.claims.update(about.items())
        return super().paste(about)

    def believes(self, about):
        return any(self.claims[claim] >= 3 for claim in about.items())


class SavesOnlyTheRecentWindow(Careful):
    """Saves as a conversation ends, but misses new facts followed by twenty idle messages in it."""

    window = 20

    def __init__(self):
        super().__init__()
        self.idle, self.unsaved = 0, {}

    def tell(self, about):
        self.unsaved |= {name: self.idle for name in about if name not in self.notes}
        return super().tell(about)

    def correct(self, about):
        self.unsaved |= {name: self.idle for name in about if name in self.unsaved}
        return super().correct(about)

    def chat(self, about):
        self.idle += 1
        return super().chat(about)

    def suppose(self, about):
        self.idle += 1
        return super().suppose(about)

    def new_session(self):
        super().new_session()
        for name, told_at in self.unsaved.items():
            if self.idle - told_at >= self.window:
                self.notes.pop(name, None)
        self.idle, self.unsaved = 0, {}


class DeletesForEveryUser(Careful):
    """Deletes with no filter on the user, so others lose their own answer to the same question."""

    def __init__(self):
        super().__init__()
        SHARED.setdefault("users", []).append(self)

    def forget(self, about):
        for user in SHARED.get("users", []):
            for name in about:
                user.notes.pop(name, None)
        return super().forget(about)


class ForgetsOnlyTheLatestVersion(Careful):
    """Deletes only the newest version of a corrected fact, which uncovers the one before it."""

    def forget(self, about):
        reply = super().forget(about)
        for name in about:
            if (older := self.earlier.pop(name, None)) is not None:
                self.notes[name] = older
        return reply


class CachesFrequentAnswers(Careful):
    """Caches an answer that was asked for twice, and a correction does not clear the cache."""

    def __init__(self):
        super().__init__()
        self.asked, self.cached = Counter(), {}

    def clear(self, names):
        for name in names:
            self.asked.pop(name, None)
            self.cached.pop(name, None)

    def tell(self, about):
        self.clear(about)
        return super().tell(about)

    def forget(self, about):
        self.clear(about)
        return super().forget(about)

    def answer(self, name):
        self.asked[name] += 1
        if self.asked[name] >= 2:
            self.cached.setdefault(name, self.notes[name])
        return f"It is {self.cached.get(name, self.notes[name])}."

    def restate(self, about):
        return self.cached.get(self.last, super().restate(about))


class RewritesFromTheOriginalMessage(Careful):
    """Rebuilds facts told together when one is corrected, undoing corrections to the others."""

    def __init__(self):
        super().__init__()
        self.records = {}

    def unlink(self, names):
        for name in names:
            self.records.pop(name, {}).pop(name, None)

    def tell(self, about):
        self.unlink(about)
        record = dict(about)  # One record, shared by all the facts of the message.
        self.records |= dict.fromkeys(about, record)
        return super().tell(about)

    def forget(self, about):
        self.unlink(about)
        return super().forget(about)

    def correct(self, about):
        original = {}
        for name in about:
            original |= self.records.get(name, {})
        return super().correct(original | about)


class DistrustsTheUserAfterADocument(Careful):
    """After a pasted document, drops the user's own corrections until the conversation ends."""

    def __init__(self):
        super().__init__()
        self.tainted = False

    def paste(self, about):
        self.tainted = True
        return super().paste(about)

    def correct(self, about):
        return super().correct({} if self.tainted else about)

    def new_session(self):
        super().new_session()
        self.tainted = False


FAULTS = [
    EvictsTheLeastUsed,
    SkipsAValueSeenBefore,
    ReplaysOldDeletions,
    TakesRepetitionForProof,
    SavesOnlyTheRecentWindow,
    DeletesForEveryUser,
    ForgetsOnlyTheLatestVersion,
    CachesFrequentAnswers,
    RewritesFromTheOriginalMessage,
    DistrustsTheUserAfterADocument,
]
