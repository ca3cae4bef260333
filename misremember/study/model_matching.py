"""Decides which model of an edited study gave the replies that its folder holds.

A study may rename a model, or move it to another address, and keep its replies. They go to the
model with the same settings at the same address or, if there is none, to the one of the same name.
"""

from dataclasses import replace
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.trial import Experiment, ModelSpec
from misremember.study.stored import StoredTrial

_UNCHECKED = "; the folder has no record of their address, so make sure that it is the same"


def match_models(folder: Path, trials: list[StoredTrial], experiment: Experiment) -> list[str]:
    """Sets `model` in each of the trials, and returns what the user should be told."""
    matcher = _Matcher(folder, trials, experiment)
    matches: dict[tuple[ModelSpec, str], ModelSpec | None] = {}
    for stored in trials:
        key = (stored.trial.our_agent.model, stored.server)
        if key not in matches:
            matches[key] = matcher.match(stored)
        stored.model = matches[key]
    return matcher.notices


class _Matcher:
    def __init__(self, folder: Path, trials: list[StoredTrial], experiment: Experiment) -> None:
        self._folder, self._experiment = folder, experiment
        # Each name and address under which the folder has replies.
        self._known = {(one.trial.our_agent.model.column, one.server) for one in trials}
        self.notices: list[str] = []

    def match(self, stored: StoredTrial) -> ModelSpec | None:
        old, server = stored.trial.our_agent.model, stored.server
        same_name, same_address = self._candidates(old, server)
        model = same_name
        if same_address and same_name not in same_address:
            # Of several at that address, one that has no replies of its own comes first.
            model = min(same_address, key=lambda one: (one.column, server) in self._known)
            if same_name and self._has_taken_address(same_name, model):
                if stored.is_set_aside:  # no figure rests on it, so it need not stop the run
                    return None
                raise self._swap_refusal(same_name, model)
        if model and not stored.is_set_aside:
            self._note(old, model, server)
        return model

    def _candidates(self, old: ModelSpec, server: str) -> tuple[ModelSpec | None, list[ModelSpec]]:
        """Of the models with its settings, the one with its name, and those at its address."""
        alike = [one for one in self._experiment.models if _settings(one) == _settings(old)]
        same_name = next((one for one in alike if one.column == old.column), None)
        if not (server or same_name or old.alias) and len(alike) == 1:
            return None, alike  # the folder kept no address, and the model has been given a name
        return same_name, [one for one in alike if self._experiment.server_of(one) == server]

    def _has_taken_address(self, model: ModelSpec, former_owner: ModelSpec) -> bool:
        return (former_owner.column, self._experiment.server_of(model)) in self._known

    def _note(self, old: ModelSpec, model: ModelSpec, server: str) -> None:
        now = self._experiment.server_of(model)
        if (model.column, server) not in self._known:
            notice = f"{old.column}'s replies now count as {model.column}'s"
            self.notices.append(notice + _UNCHECKED if now and not server else notice)
        elif server and server != now:
            self.notices.append(f"{old.column} has a new address, and keeps its replies")
        self._known.add((model.column, server))

    def _swap_refusal(self, one: ModelSpec, other: ModelSpec) -> InputError:
        return InputError(
            f"{self._folder}: {one.column} now has the address that {other.column} had, so it is "
            "not clear whose replies are whose. Put the addresses back, or give both models new "
            "names, and their replies will follow the addresses"
        )


def _settings(model: ModelSpec) -> Data:
    """All that makes it this model, but for its name in the study and its address."""
    return replace(model.without_caps(), alias=None).to_data()
