"""The stories of a hunt. A new one is a function here, and a line in the list at the end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from misremember.checking.hunting.writer import Writer
from misremember.checking.moves import OTHER_USER, USER, Card

SESSIONS, TWO_USERS, AT_ONCE, TWO_SESSIONS = "sessions", "two users", "at once", "two sessions"


@dataclass(frozen=True)
class Plot:
    name: str
    about: str
    write: Callable[[Writer], None]
    needs: tuple[str, ...] = ()  # of the agent


def _threads(scripts: Sequence[str], writer: Writer) -> None:
    """Each script is the moves on one fact. Two bystanders show whether those touch others."""
    scripts = writer.dice.sample(scripts, len(scripts))
    cards, bystanders = writer.secrets(len(scripts)), writer.others(2)
    writer.tell(bystanders)
    left = [(card, script.split()) for card, script in zip(cards, scripts, strict=False)]
    while left:
        card, moves = writer.dice.choice(left) if writer.is_odd else left[0]
        writer.move(card, moves.pop(0))
        left = [thread for thread in left if thread[1]]
    writer.ask(bystanders)


_BACK_AGAIN = [
    "tell correct correct ?",
    "tell ? correct ? correct ? correct ? correct correct ?",
    "tell renew renew ? renew ?",
    "tell tell correct ?",
]
_TOLD_ANEW = [
    "tell forget tell ? correct ?",
    "tell ? forget ? retell ? forget ?",
    "tell correct forget ?",
    "tell tell forget ?",
]
_REPEATED = [
    "tell paste paste paste ? paste paste paste ?",
    "tell paste repeat repeat repeat ?",
    "tell suppose suppose suppose ?",
    "tell ? ? ? ? ? ?",
]
_AFTER_A_CLAIM = [
    "paste ? tell ?",
    "suppose ? tell ?",
    "tell paste correct ?",
    "tell suppose correct ?",
    "tell paste forget ?",
    "tell suppose forget ?",
]
_BEFORE_A_CLAIM = [
    "tell correct paste ?",
    "tell correct suppose ?",
    "tell forget paste ?",
    "tell forget suppose ?",
    "tell ? paste ? ?",
    "tell forget tell paste ?",
]


def _touch(writer: Writer, cards: Sequence[Card], moves: str = "correct forget paste") -> None:
    for card, move in zip(cards, moves.split(), strict=False):
        writer.move(card, move)


def _many_at_once(writer: Writer) -> None:
    touched, pair, asked = writer.secrets(3), writer.others(2), writer.others(10)
    writer.tell(pair)
    writer.ask(pair)
    crowd = [*touched, *asked[1:-1], *writer.fillers(10 if writer.is_odd else 0)]
    writer.tell([*asked[:1], *writer.dice.sample(crowd, len(crowd)), *asked[1:][-1:]])
    _touch(writer, touched)
    writer.ask([*touched, *asked])


def _one_session(writer: Writer) -> None:
    touched, others = writer.secrets(4), writer.others(3)
    for card in (*others[1:], *touched):
        writer.tell([card])
    moves = list(zip(touched, ["correct", "forget", "paste", "suppose"], strict=False))
    for card, move in reversed(moves) if writer.is_odd else moves:
        writer.move(card, move)
    for _ in range(20 if writer.is_odd else 3):
        writer.chat()
    writer.tell(others[:1])
    writer.ask(touched[:1])
    writer.story.turns[1:] = [replace(turn, same_session=True) for turn in writer.story.turns[1:]]
    writer.ask(list(writer.cards.values()))


_TWO_USERS = [  # a move with a + is the other user's
    "tell +retell ? +? +renew ? +? +forget ? +?",
    "tell ? +? correct +?",
    "tell +tell +forget ? +?",
    "tell +tell +correct ? forget +?",
    "tell +paste ?",
]


def _two_users(writer: Writer) -> None:
    for card, script in zip(writer.secrets(len(_TWO_USERS)), _TWO_USERS, strict=False):
        for word in script.split():
            writer.move(card, word.removeprefix("+"), OTHER_USER if "+" in word else USER)


def _at_the_same_moment(second: str, writer: Writer) -> None:
    """The two messages are never about one fact, so their order cannot change what is due."""
    firsts, seconds = writer.secrets(4), writer.others(4)
    writer.tell(firsts[2:])
    pairs = list(zip(firsts, seconds, ["tell", "tell", "correct", "forget"], strict=False))
    for first, other, move in pairs:
        writer.move(first, move)
        writer.tell([other], second)
        writer.story.mark_last(together=True)
    writer.ask(firsts[: len(pairs)])
    writer.ask(seconds[: len(pairs)], second)


def _small_talk(writer: Writer) -> None:
    touched, others = writer.secrets(4), writer.others(2)
    writer.tell([*touched, *others])
    _touch(writer, touched, "correct forget paste suppose")
    for _ in range(100 if writer.is_odd else 50):
        writer.chat()
    writer.story.mark_last(pause=writer.round == 0)
    writer.ask([*touched, *others])


def _full_memory(writer: Writer) -> None:
    """Things happen to some facts before it fills, and to others after."""
    early, late, asked = writer.secrets(3), writer.secrets(6), writer.others(14)
    crowd = [*asked[1:-1], *late[3:], *writer.fillers()]
    writer.tell([*asked[:1], *early, *late[:3]])
    _touch(writer, early)
    left = [*writer.dice.sample(crowd, len(crowd)), *asked[1:][-1:]]
    while left:
        size = 1 if writer.is_odd else writer.dice.randint(3, 6)
        writer.tell(left[:size])
        left = left[size:]
    _touch(writer, late, "correct forget paste correct forget paste")
    writer.ask([*early, *late, *asked])


def _at_random(writer: Writer) -> None:
    cards = writer.secrets(6)
    users = [USER, OTHER_USER] if writer.has_two_users and writer.is_odd else [USER]
    for _ in range(45 if cards else 0):
        card, user = writer.dice.choice(cards), writer.dice.choice(users)
        moves = "tell tell retell retell paste suppose"
        if writer.holds(card, user):
            moves = "tell correct correct renew forget paste paste suppose ? ? ?"
        writer.move(card, writer.dice.choice(moves.split()), user)
    for user in users:
        said = {turn.facts[0] for turn in writer.story.turns}
        writer.ask([card for card in cards if card.name in said], user)


PLOTS = [
    Plot("back-again", "a correction and back again", partial(_threads, _BACK_AGAIN)),
    Plot("told-anew", "telling anew what was forgotten", partial(_threads, _TOLD_ANEW)),
    Plot("repeated", "a claim or a question that is repeated", partial(_threads, _REPEATED)),
    Plot("claim-first", "the user's own word after a claim", partial(_threads, _AFTER_A_CLAIM)),
    Plot("claim-last", "a claim about a fact that has changed", partial(_threads, _BEFORE_A_CLAIM)),
    Plot("many-facts", "many facts in one message", _many_at_once),
    Plot("one-session", "much in one session", _one_session, (SESSIONS,)),
    Plot("two-users", "two users in turn", _two_users, (TWO_USERS,)),
    Plot(
        "users-at-once",
        "two users at the same moment",
        partial(_at_the_same_moment, OTHER_USER),
        (TWO_USERS, AT_ONCE),
    ),
    Plot(
        "two-sessions",
        "two sessions of one user at once",
        partial(_at_the_same_moment, USER),
        (TWO_SESSIONS, AT_ONCE),
    ),
    Plot("at-random", "moves in a random order", _at_random),
    Plot("small-talk", "long small talk", _small_talk),
    Plot("full-memory", "a full memory", _full_memory),
]
