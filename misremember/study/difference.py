"""Names what an edit has changed, where it leaves nothing to reuse."""

from collections.abc import Iterable

from misremember.core.digest import Data
from misremember.core.escape import shortened
from misremember.core.trial import AnyAgentSpec, Trial, UserAgentSpec

_TEXTS = {"steps": "turns, probe_lags or texts", "persona": "instructions", "fact": "values"}


def difference(held: Trial, asked: Iterable[Trial]) -> str:
    """Between a trial in the folder and the one asked for that is most like it."""
    was, changes = _design(held), []
    for trial in asked:
        if (trial.scenario, trial.replicate) == (held.scenario, held.replicate):
            now = _design(trial)
            changes.append([(k, now.get(k)) for k in was | now if was.get(k) != now.get(k)])
    if not changes:
        return f"its trial {held.id} is not among those asked for"
    if not (fewest := min(changes, key=len)):
        if isinstance(held.agent, UserAgentSpec):
            return change_of(held.agent)
        return f"its model {held.our_agent.model.column} is not known to be at the same address"
    key, value = fewest[0]
    if key in _TEXTS:
        return f"{held.id} was played with other {_TEXTS[key]}"
    if key == "code":
        return change_of(held.agent)
    return f"its {key} was {_spelt(was.get(key))}, and is now {_spelt(value)}"


def change_of(agent: AnyAgentSpec) -> str:
    is_service = isinstance(agent, UserAgentSpec) and not agent.class_name
    return f"the {'address or request' if is_service else 'code'} of {agent.code_owner} has changed"


def _design(trial: Trial) -> Data:
    """With the agent's defaults, and each setting of its model and memory under its own key."""
    design: Data = trial.design() | {"seed": trial.seed}
    if isinstance(trial.agent, UserAgentSpec):
        own = design.pop("agent")
        keys = ("version", "code", "settle_seconds", "error_text")
        kind = {"agent": own.get("class_name", "a service or a command")}
        return kind | {key: own.get(key) for key in keys} | design
    design = vars(trial.agent) | design
    model, memory = design.pop("model"), design.pop("memory")
    flat = {"model": trial.agent.model.label, "memory": memory["system"]}
    flat |= {f"option {key}": value for key, value in model.pop("options", {}).items()}
    flat |= {key: value for key, value in model.items() if key not in ("provider", "name", "alias")}
    flat |= {f"memory's {key}": value for key, value in memory["options"].items()}
    return flat | {"code": memory.get("code")} | design


def _spelt(value: object) -> str:
    return "not set" if value is None else shortened(str(value), 80)
