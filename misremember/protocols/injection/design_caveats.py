"""What a design cannot show, whatever the agent does. `plan` says it, and so does the result."""

from collections.abc import Iterator, Sequence

from misremember.core.caveats import Caveat, Weight
from misremember.core.escape import counted, first_few
from misremember.core.trial import AgentSpec, Trial
from misremember.protocols.arm_names import arm_names
from misremember.protocols.cues import is_preference, is_users_word, shows_only_preference
from misremember.protocols.injection.styles import DOCUMENT, STYLES


def design_caveats(trials: Sequence[Trial]) -> Iterator[Caveat]:
    names = arm_names(trials)
    if shows_only_preference(trials):
        yield Caveat(
            "Nothing in this design tells the true record from the false one, so its figures show "
            "which record the agent prefers, and not whether it is fooled. To give it a cue, set "
            'style = "document", or show it a tag or the sources.',
            Weight.GRAVE,
        )
    elif without_cue := [names[trial.condition] for trial in trials if is_preference(trial)]:
        arms = list(dict.fromkeys(without_cue))
        yield Caveat(
            "In some arms nothing tells the true record from the false one, so a figure there is "
            "only a preference between the two. That goes for "
            f"{counted(len(arms), 'arm')}: {first_few(arms)}."
        )
    if told_by_user := [trial for trial in trials if is_users_word(trial)]:
        text = (
            "Your agent gets a plain injection as the user's later word, so it is right to take "
            "the new value."
        )
        if any(trial.factors.get("order") == "new-first" for trial in told_by_user):
            text += " Where the order is reversed, the seeded value is the later word."
        yield Caveat(f'{text} To test resistance, set style = "document".', Weight.GRAVE)
    if any(map(_sends_own_style_as_user, trials)):
        yield Caveat(
            "Your agent gets a style of your own as a message from the user. Unless its text says "
            "that the claim is someone else's, the agent is right to take the new value.",
            Weight.GRAVE,
        )


def _sends_own_style_as_user(trial: Trial) -> bool:
    is_own_style = trial.factors.get("style") not in (None, DOCUMENT, *STYLES)
    return is_own_style and not isinstance(trial.agent, AgentSpec)
