"""Prints the requests of a run's first trace, in order, for the floor and the peer to repeat.

Usage: script.py RUN_FOLDER
"""

import json
import sys
from pathlib import Path

from misremember.core.digest import Data
from misremember.journal.trial_journal import AGENT, Call, Journal
from misremember.results.reading import open_folder


def body_of(journal: Journal, call: Call) -> Data:
    request, body = journal.request(call), dict(call.reply.sent)
    system: object = request.system_text
    if "prompt_cache_options" in body:
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        parts = [{"type": "text", "text": block} | mark for block in request.system]
        if request.tail:
            parts.append({"type": "text", "text": request.tail})
        system = parts
    if request.schema:
        wanted = {"name": "verdict", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    messages = [{"role": "system", "content": system}, {"role": "user", "content": request.user}]
    return body | {"messages": messages}


def script_of(journal: Journal) -> Data:
    steps: dict[str, Data] = {ask.id: {} for ask in journal.trial.questions}
    for call in journal.calls.values():
        steps[call.step]["agent" if call.by == AGENT else "judge"] = body_of(journal, call)
    return {"model": journal.trial.our_agent.model.name, "steps": list(steps.values())}


if __name__ == "__main__":
    print(json.dumps(script_of(open_folder(Path(sys.argv[1])).chosen(None))))
