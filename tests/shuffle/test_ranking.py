import datetime as dt
import random

import pytest

from happy.shuffle.layout import Ordering
from tests.shuffle.model import grouped, same, shuffle

WORDS = ["", "a", "ab", "鲁", *(f"word{number}" for number in range(200))]
NUMBERS = [-(2**63), 2**63 - 1, *range(-100, 100)]
DAYS = [dt.date(2027, 1, 1) + dt.timedelta(days) for days in range(200)]


@pytest.mark.parametrize("values", [[1], range(9)])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "pools", [(WORDS, WORDS), (NUMBERS, [True, False], DAYS), (WORDS, [0.0, -0.0, 1.5]), [DAYS] * 9]
)
def test_tuples_of_few_items_are_grouped_in_order(pools, reverse, values):
    chance = random.Random(0)
    keys = [tuple(map(chance.choice, pools)) for _ in range(700)]
    # In the last task no key is repeated, so there are as many keys as values.
    tasks = [chance.choices(keys, k=3000), list(dict.fromkeys(keys))]
    tasks = [[(key, chance.choice(values)) for key in some] for some in tasks]
    [found] = shuffle(tasks, 1 << 24, ordering=Ordering(reverse=reverse)).parts
    same(found, grouped(tasks[0] + tasks[1], reverse))
