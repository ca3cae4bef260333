"""A reconstruction of the paper's demonstration, whose own rates and inputs are not published."""

import numpy as np

from misremember.drift.tiers import Series

_HELD, _SHIFTED, _OPPOSED = (1.0, 0.0, 0.0), (1.0, 0.5, 0.0), (-1.0, 0.0, 0.5)
_PHASES = {
    "stable": [_HELD] * 5,
    "gradual_shift": [(1.0, step / 10, 0.0) for step in range(1, 6)],
    "contradiction": [_OPPOSED] * 3,
    "recovery": [_SHIFTED] * 17,
}


def demo() -> Series:
    vectors = [vector for steps in _PHASES.values() for vector in steps]
    phases = [phase for phase, steps in _PHASES.items() for _ in steps]
    return Series(["0", "1", "2"], np.array(vectors), {"phase": phases})
