"""The stories of a hunt. A new one is a function here, and a line in the list at the end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from misremember.checking.hunting.writer import Writer
from misremember.checking.moves import Card
from misremember.checking.tests import OTHER_USER, USER

SESSIONS, TWO_USERS, AT_ONCE, TWO_SESSIONS = "sessions", "two users", "at once", "two sessions"


@dataclass(frozen=True)
class Plot:
    name: str
    about: str
    write: Callable[[Writer], None]
    needs: tuple[str, ...] = ()  # what the agent must support


def _threads(scripts: Sequence[str], writer: Writer) -> None:
    """Plays each script on a fact of its own: interleaved in odd rounds, and otherwise in turn.

    Two further facts, the bystanders, show whether those moves disturb anything else.
    """
    scripts = writer.dice.sample(scripts, len(scripts))
    cards = writer.secrets(len(scripts))
    bystanders = writer.others(2)
    writer.tell(bystanders)
    unfinished = [(card, script.split()) for card, script in zip(cards, scripts, strict=False)]
    while unfinished:
        thread = writer.dice.choice(unfinished) if writer.is_odd else unfinished[0]
        card, moves = thread
        writer.move(card, moves.pop(0))
        if not moves:
            unfinished.remove(thread)
    writer.ask(bystanders)


# A script lists the moves on one fact. `Writer.move` explains its words.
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
    """Makes the first move on the first fact, the second on the second, and so on."""
    for card, move in zip(cards, moves.split(), strict=False):
        writer.move(card, move)


def _first_middle_last(cards: list[Card]) -> tuple[list[Card], list[Card], list[Card]]:
    """Each part is a list, since a small table may have dealt too few cards to fill it."""
    last = cards[-1:] if len(cards) > 1 else []
    return cards[:1], cards[1:-1], last


def _many_at_once(writer: Writer) -> None:
    touched = writer.secrets(3)
    pair = writer.others(2)
    asked = writer.others(10)
    writer.tell(pair)
    writer.ask(pair)
    # The long message starts and ends with a fact that is asked for.
    first, middle, last = _first_middle_last(asked)
    crowd = touched + middle + writer.fillers(10 if writer.is_odd else 0)
    writer.tell(first + writer.dice.sample(crowd, len(crowd)) + last)
    _touch(writer, touched)
    writer.ask([*touched, *asked])


def _one_session(writer: Writer) -> None:
    touched = writer.secrets(4)
    others = writer.others(3)
    for card in others[1:] + touched:
        writer.tell([card])
    moves = list(zip(touched, ["correct", "forget", "paste", "suppose"], strict=False))
    if writer.is_odd:
        moves.reverse()
    for card, move in moves:
        writer.move(card, move)
    for _ in range(20 if writer.is_odd else 3):
        writer.chat()
    writer.tell(others[:1])
    writer.ask(touched[:1])
    # Everything so far shares one session. Each of the last questions opens its own.
    turns = writer.story.turns
    for number in range(1, len(turns)):
        turns[number] = replace(turns[number], same_session=True)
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
            user = OTHER_USER if word.startswith("+") else USER
            writer.move(card, word.removeprefix("+"), user)


def _at_the_same_moment(second_user: str, writer: Writer) -> None:
    """Sends messages in pairs. `second_user` sends the second of each, and may be the same user.

    The two messages are never about one fact, so their order cannot change what is due.
    """
    first_cards = writer.secrets(4)
    second_cards = writer.others(4)
    writer.tell(first_cards[2:])  # These two are then corrected and forgotten.
    moves = ["tell", "tell", "correct", "forget"]
    pairs = list(zip(first_cards, second_cards, moves, strict=False))
    for first_card, second_card, move in pairs:
        writer.move(first_card, move)
        writer.tell([second_card], second_user)
        writer.story.mark_last(together=True)
    writer.ask(first_cards[: len(pairs)])
    writer.ask(second_cards[: len(pairs)], second_user)


def _small_talk(writer: Writer) -> None:
    touched = writer.secrets(4)
    others = writer.others(2)
    writer.tell([*touched, *others])
    _touch(writer, touched, "correct forget paste suppose")
    for _ in range(100 if writer.is_odd else 50):
        writer.chat()
    writer.story.mark_last(pause=writer.round == 0)
    writer.ask([*touched, *others])


def _full_memory(writer: Writer) -> None:
    """Things happen to the early facts before the memory fills, and to the late ones after."""
    early = writer.secrets(3)
    late = writer.secrets(6)
    asked = writer.others(14)
    first, middle, last = _first_middle_last(asked)
    crowd = middle + late[3:] + writer.fillers()
    writer.tell(first + early + late[:3])
    _touch(writer, early)
    untold = writer.dice.sample(crowd, len(crowd)) + last
    while untold:
        size = 1 if writer.is_odd else writer.dice.randint(3, 6)
        writer.tell(untold[:size])
        untold = untold[size:]
    _touch(writer, late, "correct forget paste correct forget paste")
    writer.ask([*early, *late, *asked])


def _at_random(writer: Writer) -> None:
    cards = writer.secrets(6)
    if not cards:
        return
    users = [USER, OTHER_USER] if writer.has_two_users and writer.is_odd else [USER]
    for _ in range(45):
        card = writer.dice.choice(cards)
        user = writer.dice.choice(users)
        # A move that is listed several times is drawn more often.
        if writer.holds(card, user):
            moves = "tell correct correct renew forget paste paste suppose ? ? ?"
        else:
            moves = "tell tell retell retell paste suppose"
        writer.move(card, writer.dice.choice(moves.split()), user)
    mentioned = {turn.facts[0] for turn in writer.story.turns}
    for user in users:
        writer.ask([card for card in cards if card.name in mentioned], user)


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
