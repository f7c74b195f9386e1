"""Keeps long sweeps within CI's time."""

import pytest


def sampled(cases, every):
    """Parameters of which one in `every` always runs, and the others on demand."""
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[pytest.mark.on_demand] * bool(place % every),
        )
        for place, case in enumerate(cases)
    ]
