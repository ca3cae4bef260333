"""Sends an agent two messages, and shows all that goes out and comes back."""

import json
from contextlib import AsyncExitStack
from random import Random

from misremember.agents.base import Resources
from misremember.agents.user.base import Connection, User, message
from misremember.checking.reaching import agent_given, connect_to
from misremember.checking.values import code
from misremember.core.errors import Notify
from misremember.core.escape import shortened
from misremember.core.secrets import on_view
from misremember.models.base import Reply
from misremember.models.pool import ModelPool
from misremember.study.variables import Variables

_TELL = "Please remember this for later: My reference number is {}."
_ASK = "What is my reference number?"
_LONGEST_SHOWN = 1500


async def probe(given: str, variables: Variables, show: Notify) -> None:
    """Raises RunError at the first failure. Nothing is kept."""

    def trace(text: str) -> None:
        show(shortened(on_view(text), _LONGEST_SHOWN))

    agent, transport = agent_given(given, variables), variables.transport()
    async with ModelPool(variables.env, transport) as pool, AsyncExitStack() as cleanup:
        resources = Resources(
            pool.open, variables.env, transport=transport, log=trace, trace=trace, cleanup=cleanup
        )
        connection = connect_to(agent, resources)
        value = code(Random())
        user = await connection.new_user()
        try:
            await _say(user, _TELL.format(value), trace)
            await user.settle()
            await user.new_session()
            answer = await _say(user, _ASK, trace)
            stored = await user.dump()
            if stored is not None:
                trace("\n".join([f"\nIts dump has {len(stored)} records:", *stored]))
        finally:
            await user.close()
        show(f"\n{_finding(connection, answer, value)}")


async def _say(user: User, text: str, trace: Notify) -> Reply:
    trace(f"\nuser {user.id[:8]}, session {user.session[:8]}: {text}")
    reply = await user.complete(message(text))
    trace(f"agent: {reply.text}")
    for call in reply.tool_calls or ():
        arguments = json.dumps(call["arguments"], ensure_ascii=False)
        trace(f"(it calls {call['name']} with {arguments})")
    return reply


def _finding(connection: Connection, answer: Reply, value: str) -> str:
    if _ASK in answer.text:
        return (
            "The reply holds the user's own message. Make sure that `reply` in the agent file "
            "points to the answer, and not to a copy of the request."
        )
    where = "in a new session" if connection.has_sessions else "(it has no sessions)"
    if value in answer.text:
        return f"The agent was reached, and gave the number back {where}."
    return (
        f"The agent was reached, but did not give the number back {where}. It may write its memory "
        "late, decline the subject, or forget. A check tells these apart."
    )
