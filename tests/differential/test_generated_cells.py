"""A few of the cells of `run.py`. The same cell without `%%jit` is the oracle."""

import pytest
from support.sampling import sampled

from differential.cells import PRELUDE, cell_for
from differential.oracle import differences

QUICK_FLAGS = ("--backend aot_eager", "--backend aot_eager --check", "--backend eager")


@pytest.mark.parametrize("seed", sampled(range(36), every=2))
def test_a_generated_cell_behaves_as_without_the_magic(notebook, seed):
    found, _ = differences(notebook, cell_for(seed), QUICK_FLAGS[seed % 3], PRELUDE)
    assert not found, cell_for(seed)
