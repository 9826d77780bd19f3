import random

import pytest

from happy.columns import arrays
from happy.shuffle import radix
from happy.shuffle.key_encoding import encode


@pytest.mark.parametrize("seed", range(60))
def test_it_is_a_stable_sort_however_deep_the_keys_differ(seed):
    rng = random.Random(seed)
    # Shared stretches between the fields make some rounds tell no keys apart.
    stretches = ["x" * rng.choice([0, 0, 3, 9, 30]) for _ in range(rng.randint(1, 9))]
    choices = rng.choice([2, 3, 40])
    keys = [
        encode(
            "".join(
                shared + "ab"[: rng.randrange(3)] + str(rng.randrange(choices))
                for shared in stretches
            )
        )
        for _ in range(rng.choice([1, 200, 3000]))
    ]
    keys += rng.choices(keys, k=rng.choice([0, 500]))
    if seed % 5 == 0:
        keys.sort(reverse=seed % 2)

    order, is_new = radix.argsort(arrays.binary(keys))

    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)
    keys.sort()
    assert is_new.tolist() == [a != b for a, b in zip([None, *keys], keys, strict=False)]
