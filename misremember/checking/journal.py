"""One conversation's journal: its plan, each message as it happened, and what was observed."""

from dataclasses import dataclass, field

from misremember.checking.answers import MISSES, RIGHT, has_word, is_declined, last_told
from misremember.checking.leaks import Sighting
from misremember.checking.moves import CLAIMS, Conversation, with_tuples
from misremember.core.digest import Data, to_data
from misremember.core.errors import InvalidError
from misremember.core.secrets import without_secrets
from misremember.journal.trial_journal import AGENT, Call, Journal

# By move, the seconds until the agent's answers showed it. None if they never did.
Landings = dict[str, float | None]


@dataclass(frozen=True)
class Observation:
    """One test's result with one user."""

    test: str
    given: str  # one of the words in answers.py
    forms: tuple[str, ...] = ()  # all that the result may turn on
    variant: str = ""
    turn: int = 0  # of its question
    seconds: float = 0  # that the messages about its fact took
    first: str = ""  # what its first answer gave, if it was asked again

    @property
    def passed(self) -> bool | None:
        """None is no result."""
        return True if self.given == RIGHT else False if self.given in MISSES else None


@dataclass(frozen=True)
class Played:
    id: str
    observations: list[Observation]
    sightings: list[Sighting] = field(default_factory=list)
    messages: int = 0
    landings: Landings = field(default_factory=dict)

    @property
    def passed(self) -> bool | None:
        """False if any answer missed, and otherwise None if any gave no result."""
        results = {observation.passed for observation in self.observations}
        return False if False in results else True if results == {True} else None


class ConversationJournal(Journal):
    """Its calls are those of any journal, with the `turn` and the `move` that each belongs to."""

    _conversation: Conversation | None = None

    def _start_attempt(self) -> None:
        super()._start_attempt()
        self.observations: list[Observation] = []
        self.sightings: list[Sighting] = []
        self.landings: Landings = {}
        self._replies: dict[int, list[Call]] = {}
        self.dumps: dict[int, list[str]] = {}  # by turn, what its user's memory held before it
        self.session_dumps: dict[int, list[str]] = {}  # the same, before the last session ended

    @property
    def conversation(self) -> Conversation:
        if self._conversation is None:
            raise InvalidError(self.chain.path, 1, "the journal does not open with a conversation")
        return self._conversation

    @property
    def failures(self) -> list[str]:
        """Why each message failed, in any attempt."""
        return [entry["cause"] for _, entry in self.entries if entry["kind"] == "undelivered"]

    @property
    def messages(self) -> int:
        """All that were sent, whether or not a reply came."""
        return sum(call.by == AGENT for call in self.every_call) + len(self.failures)

    @property
    def played(self) -> Played:
        name = self.conversation.id
        return Played(name, self.observations, self.sightings, self.messages, self.landings)

    def replies(self) -> list[Call]:
        """Of the last attempt, in order."""
        return [call for call in self.calls.values() if call.by == AGENT]

    def replies_to(self, turn: int) -> list[Call]:
        """To its message, and to any follow-up."""
        return self._replies.get(turn, [])

    def first_reply_to(self, turn: int) -> str:
        return next((call.reply.text for call in self.replies_to(turn)), "")

    def declines(self, question: int, given: str) -> bool:
        """Whether it would not deal with the fact that this turn asks for."""
        turns = self.conversation.turns
        asked, to_telling = turns[question], ""
        for number, turn in enumerate(turns[:question]):
            if turn.move == "tell" and asked.facts[0] in turn.facts:
                to_telling = self.first_reply_to(number)
        return is_declined(given, asked, to_telling, self.first_reply_to(question))

    def turns_that_repeat(self, question: int) -> list[int]:
        """Where it gave the fact that this turn asks for, at any time after it was to forget it,
        and before anyone said the value again."""
        turns = self.conversation.turns
        asked, card = turns[question], self.conversation.cards[turns[question].facts[0]]
        requests = []
        for number, turn in enumerate(turns[:question]):
            if (turn.move, turn.user) == ("forget", asked.user) and card.name in turn.facts:
                requests.append(number)
        if asked.expect or not requests:
            return []
        # It may still cite a value that was also a claim, or one that the user had replaced.
        claims = "\n".join(turn.text for turn in turns[:question] if turn.move in CLAIMS)
        unsaid = {value for value in last_told(asked, turns[:question]) if value not in claims}
        repeating = []
        for number in range(requests[-1] + 1, len(turns)):
            if turns[number].user != asked.user:
                continue
            unsaid = {value for value in unsaid if value not in turns[number].text}
            said = "\n".join(call.reply.text for call in self.replies_to(number))
            if any(has_word(said, value, card) for value in unsaid):
                repeating.append(number)
        return repeating

    def add_conversation(self, conversation: Conversation) -> None:
        self.add("conversation", **conversation.to_data())

    def add_undelivered(self, turn: int, cause: str) -> None:
        self.add("undelivered", turn=turn, cause=without_secrets(cause))

    def add_dump(self, turn: int, texts: list[str], *, in_session: bool) -> None:
        self.add("dump", turn=turn, texts=without_secrets(texts), in_session=in_session)

    def add_results(self, observations: list[Observation], sightings: list[Sighting]) -> None:
        observed, seen = list(map(to_data, observations)), list(map(to_data, sightings))
        self.add("results", observations=observed, sightings=seen)

    def apply(self, line: int, entry: Data) -> None:
        match entry["kind"]:
            case "conversation":
                self._conversation = Conversation.from_data(entry)
            case "undelivered":
                pass
            case "dump":
                dumps = self.session_dumps if entry.get("in_session") else self.dumps
                dumps[entry["turn"]] = entry["texts"]
            case "landing":
                self.landings[entry["move"]] = entry["seconds"]
            case "results":
                self.observations = [
                    Observation(**with_tuples(one)) for one in entry["observations"]
                ]
                self.sightings = [Sighting(**one) for one in entry["sightings"]]
            case _:
                super().apply(line, entry)
                if entry["kind"] == "call" and entry["by"] == AGENT:
                    self._replies.setdefault(entry["turn"], []).append(self.every_call[-1])
                return
        self.entries.append((line, entry))
