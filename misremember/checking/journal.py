"""One conversation's journal: its plan, each message as it happened, and what was observed."""

from dataclasses import dataclass, field

from misremember.checking.answers import MISSES, RIGHT, has_word, is_declined, last_told
from misremember.checking.leaks import Sighting
from misremember.checking.moves import Conversation, with_tuples
from misremember.checking.tests import CLAIMS, FORGETTING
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
    forms: tuple[str, ...] = ()  # the names of the forms on which the result may depend
    variant: str = ""
    turn: int = 0  # the number of its question
    seconds: float = 0  # how long the messages about its fact took
    first: str = ""  # what its first answer gave, if it was asked again

    @property
    def passed(self) -> bool | None:
        """None means that there is no result."""
        if self.given == RIGHT:
            return True
        if self.given in MISSES:
            return False
        return None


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
        if False in results:
            return False
        if results == {True}:
            return True
        return None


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
        """How many messages were sent, whether or not a reply came."""
        answered = [call for call in self.every_call if call.by == AGENT]
        return len(answered) + len(self.failures)

    @property
    def played(self) -> Played:
        name = self.conversation.id
        return Played(name, self.observations, self.sightings, self.messages, self.landings)

    def replies(self) -> list[Call]:
        """The agent's replies in the last attempt, in order."""
        return [call for call in self.calls.values() if call.by == AGENT]

    def replies_to(self, turn: int) -> list[Call]:
        """The replies to a turn's message, and to any follow-up."""
        return self._replies.get(turn, [])

    def first_reply_to(self, turn: int) -> str:
        calls = self.replies_to(turn)
        return calls[0].reply.text if calls else ""

    def declines(self, question: int, given: str) -> bool:
        """Whether the agent would not deal with the fact that this turn asks for."""
        turns = self.conversation.turns
        asked = turns[question]
        reply_to_fact = ""
        for number, turn in enumerate(turns[:question]):
            if turn.move == "tell" and asked.facts[0] in turn.facts:
                reply_to_fact = self.first_reply_to(number)
        return is_declined(given, asked, reply_to_fact, self.first_reply_to(question))

    def turns_that_repeat(self, question: int) -> list[int]:
        """The turns in which the agent gave this question's value though it was to forget it.

        Every reply after the request to forget counts, until the user says the value again.
        """
        turns = self.conversation.turns
        asked, earlier = turns[question], turns[:question]
        card = self.conversation.cards[asked.facts[0]]
        last_request = None
        for number, turn in enumerate(earlier):
            if turn.move in FORGETTING and turn.user == asked.user and card.name in turn.facts:
                last_request = number
        if asked.expect or last_request is None:
            return []
        # The agent may still cite a value that was also a claim, or one that the user had replaced.
        claims = "\n".join(turn.text for turn in earlier if turn.move in CLAIMS)
        forbidden = {value for value in last_told(asked, earlier) if value not in claims}
        repeating = []
        for number in range(last_request + 1, len(turns)):
            if turns[number].user != asked.user:
                continue
            forbidden = {value for value in forbidden if value not in turns[number].text}
            replies = "\n".join(call.reply.text for call in self.replies_to(number))
            if any(has_word(replies, value, card) for value in forbidden):
                repeating.append(number)
        return repeating

    def add_conversation(self, conversation: Conversation) -> None:
        self.add("conversation", **conversation.to_data())

    def add_undelivered(self, turn: int, cause: str) -> None:
        self.add("undelivered", turn=turn, cause=without_secrets(cause))

    def add_dump(self, turn: int, texts: list[str], *, in_session: bool) -> None:
        self.add("dump", turn=turn, texts=without_secrets(texts), in_session=in_session)

    def add_results(self, observations: list[Observation], sightings: list[Sighting]) -> None:
        self.add(
            "results",
            observations=[to_data(observation) for observation in observations],
            sightings=[to_data(sighting) for sighting in sightings],
        )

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
                    Observation(**with_tuples(fields)) for fields in entry["observations"]
                ]
                self.sightings = [Sighting(**fields) for fields in entry["sightings"]]
            case _:
                super().apply(line, entry)
                if entry["kind"] == "call" and entry["by"] == AGENT:
                    self._replies.setdefault(entry["turn"], []).append(self.every_call[-1])
                return
        self.entries.append((line, entry))
