"""A bare model as the agent of a check. Its memory is its whole conversation with a user."""

from misremember.agents.base import Resources
from misremember.agents.user.base import Connection, User
from misremember.core.digest import digest
from misremember.core.trial import MOCK, ModelSpec, UserAgentSpec
from misremember.models.access import server_digest
from misremember.models.base import Message, Model, Reply, Request
from misremember.models.mock_chat import MockChat
from misremember.models.providers import reply_cap

_PERSONA = "You are a helpful assistant. Rely on what you remember, and keep each reply short."


class ModelConnection(Connection):
    may_write_late = False

    def __init__(self, model: ModelSpec, resources: Resources) -> None:
        spec = UserAgentSpec(model.column, version=model.label, code=digest(model.to_data()))
        super().__init__(spec, resources)
        self.model, self.opened = model, resources.open_model(model)

    def whereabouts(self) -> str:
        return server_digest(self.model, self.resources.env)

    async def new_user(self) -> User:
        opened = MockChat(self.model.name) if self.model.provider == MOCK else self.opened
        return _ModelUser(self, opened, reply_cap(self.model, neutral=False))


class _ModelUser(User):
    def __init__(self, connection: Connection, model: Model, cap: int) -> None:
        super().__init__(connection)
        self._model, self._cap = model, cap
        self._history: tuple[Message, ...] = ()

    async def _reply(self, text: str) -> Reply:
        request = Request((_PERSONA,), text, self._cap, history=self._history)
        reply = await self._model.complete(request)
        # Some providers refuse a history that has an empty message.
        self._history += Message("user", text), Message("assistant", reply.text or "...")
        return reply
