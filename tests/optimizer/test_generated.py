"""Generated jobs give the same with the optimizer on and off. __main__.py runs many more."""

import pytest

from tests.optimizer import campaign

_JOBS = 60


@pytest.mark.parametrize("first", range(0, 5 * _JOBS, _JOBS))
def test_the_optimizer_changes_nothing(first):
    totals, differences = campaign.run(range(first, first + _JOBS))
    for seed in differences:
        pytest.fail(f"Seed {seed}: {campaign.explained(seed)}")
    assert totals["jobs with records on columns"] > _JOBS / 2
    assert totals["jobs that folded"] > 0
