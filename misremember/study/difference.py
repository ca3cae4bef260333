"""Says what an edit to a study has changed, when nothing in its folder can be reused."""

from collections.abc import Iterable

from misremember.core.digest import Data
from misremember.core.escape import shortened
from misremember.core.trial import AnyAgentSpec, Trial, UserAgentSpec

# These parts of a trial are described in a message, and not quoted.
_DESCRIBED = {"steps": "turns, probe_lags or texts", "persona": "instructions", "fact": "values"}


def difference(held: Trial, asked: Iterable[Trial]) -> str:
    """How a trial in the folder differs from the most similar of the trials that are asked for."""
    old = _settings(held)
    candidates = []
    for trial in asked:
        if (trial.scenario, trial.replicate) == (held.scenario, held.replicate):
            candidates.append(_settings(trial))
    if not candidates:
        return f"its trial {held.id} is not among those asked for"
    new = min(candidates, key=lambda settings: len(_changed_keys(old, settings)))
    changed = _changed_keys(old, new)
    if not changed:  # the address is not among the settings
        if isinstance(held.agent, UserAgentSpec):
            return change_of(held.agent)
        return f"its model {held.our_agent.model.column} is not known to be at the same address"
    key = changed[0]
    if key in _DESCRIBED:
        return f"{held.id} was played with other {_DESCRIBED[key]}"
    if key == "code":
        return change_of(held.agent)
    return f"its {key} was {_shown(old.get(key))}, and is now {_shown(new.get(key))}"


def change_of(agent: AnyAgentSpec) -> str:
    is_service = isinstance(agent, UserAgentSpec) and not agent.class_name
    what = "address or request" if is_service else "code"
    return f"the {what} of {agent.code_owner} has changed"


def _changed_keys(old: Data, new: Data) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]


def _settings(trial: Trial) -> Data:
    """A trial's design as one flat table, with the agent's defaults filled in.

    The order matters, since `difference` reports the first key that has changed.
    """
    design: Data = trial.design() | {"seed": trial.seed}
    if isinstance(trial.agent, UserAgentSpec):
        agent = design.pop("agent")
        settings: Data = {"agent": agent.get("class_name", "a service or a command")}
        for key in ("version", "code", "settle_seconds", "error_text"):
            settings[key] = agent.get(key)
        return settings | design
    design = vars(trial.agent) | design
    model, memory = design.pop("model"), design.pop("memory")
    settings = {"model": trial.agent.model.label, "memory": memory["system"]}
    for key, value in model.pop("options", {}).items():
        settings[f"option {key}"] = value
    for key, value in model.items():
        if key not in ("provider", "name", "alias"):
            settings[key] = value
    for key, value in memory["options"].items():
        settings[f"memory's {key}"] = value
    settings["code"] = memory.get("code")
    return settings | design


def _shown(value: object) -> str:
    return "not set" if value is None else shortened(str(value), 80)
