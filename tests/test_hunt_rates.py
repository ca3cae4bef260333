"""How often a hunt finds a fault, and how often it reports one that is not there.

CI plays one seed of each. For the figures in docs/bugs.md, run it with HUNT_SEEDS=100 and -s.
"""

import os
from collections import Counter

import pytest
from planted_faults import FAULTS, SHARED
from remembering import HEARD, Careful, erring

from misremember.checking.engine import Options
from misremember.checking.run import new_folder, run_hunt
from misremember.core.watcher import Watcher

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("heard")]
SEEDS = int(os.environ.get("HUNT_SEEDS", 1))


def hunts_with_a_bug(name, agent_for, seeds, home):
    verdicts = []
    for seed in range(seeds):
        SHARED.clear()
        HEARD.clear()
        folder = new_folder(home, "hunt")
        verdicts.append(run_hunt(agent_for(seed), Options(seed=seed), folder, Watcher()).verdict)
    print(name, dict(Counter(verdicts)))
    assert "error" not in verdicts
    return verdicts.count("fail")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, tmp_path):
    seeds = min(SEEDS, 10)
    assert hunts_with_a_bug(fault.__name__, lambda seed: fault, seeds, tmp_path) >= 0.9 * seeds


def test_a_faultless_agent_has_no_bug(tmp_path):
    assert hunts_with_a_bug("faultless", lambda seed: Careful, SEEDS, tmp_path) == 0


def test_an_agent_that_errs_at_random_seldom_has_one(tmp_path):
    found = hunts_with_a_bug("2% wrong", lambda seed: erring(0.02, seed), SEEDS, tmp_path)
    assert found <= 0.05 * SEEDS
