"""Keeps the tasks of a job from all drawing the same random numbers.

The shared generators of `random` and NumPy are seeded in each task from the client's, so a script
that seeds them gets the same result each time. A generator of the script's own is copied as it is
if it was given a seed, and otherwise is seeded in the same way as the shared ones.
"""

import hashlib
import importlib
import random
import secrets
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

_MODULES = ("random", "numpy.random")
_WORDS, _SHIFT, _MASK = 624, 397, 0xFFFFFFFF  # of the Mersenne Twister
_MOST_TWISTS = 64


def _shared() -> dict[str, Any]:
    """The generators behind `random.random` and, if it is loaded, `numpy.random.random`."""
    return {name: sys.modules[name].random.__self__ for name in _MODULES if name in sys.modules}


def is_shared(value: Any) -> bool:
    return any(value is generator for generator in _shared().values())


def seeded_shared() -> list[str]:
    """The modules whose shared generator the script has seeded."""
    return [name for name, each in _shared().items() if not has_no_seed(each)]


def has_no_seed(value: Any) -> bool:
    """`is_unseeded`, which also looks inside NumPy's old kind of generator."""
    is_old_kind = isinstance(value, getattr(sys.modules.get("numpy.random"), "RandomState", ()))
    return is_unseeded(value._bit_generator if is_old_kind else value)


def shared_seeds() -> dict[str, int]:
    return {name: draw_seed(generator) for name, generator in _shared().items()}


def reseed_shared(seeds: dict[str, int], task: str) -> None:
    """Those that have no seed get one from the system, since a fork may have copied them."""
    for name in seeds:
        importlib.import_module(name)
    for name, generator in _shared().items():
        reseed(generator, seeds.get(name) or secrets.randbits(128), task)


@contextmanager
def shared_restored(modules: Container[str] = _MODULES) -> Iterator[None]:
    states = [(each, each.__getstate__()) for name, each in _shared().items() if name in modules]
    try:
        yield
    finally:
        for generator, state in states:
            generator.__setstate__(state)


def is_unseeded(value: Any) -> bool:
    """Whether this is a generator that took its seed from the operating system."""
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom) and not _had_short_seed(value)
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random and isinstance(value, numpy_random.BitGenerator):
        entropy = getattr(value.seed_seq, "entropy", None)
        return isinstance(entropy, int) and entropy.bit_length() > 96
    return False


def draw_seed(generator: Any) -> int:
    """A seed for the tasks' copies. Drawing it moves the generator on, so the next run differs."""
    if isinstance(generator, random.Random):
        return generator.getrandbits(128)
    bits = getattr(generator, "_bit_generator", generator)
    return int.from_bytes(bits.random_raw(4).tobytes())


def reseed(generator: Any, seed: int, task: str) -> None:
    digest = hashlib.blake2b(f"{seed} {task}".encode(), digest_size=16).digest()
    if isinstance(generator, random.Random):
        generator.seed(digest)
    elif hasattr(generator, "seed"):
        generator.seed(list(digest))
    else:
        generator.__init__(int.from_bytes(digest))


def _had_short_seed(generator: random.Random) -> bool:
    """A `Random` doesn't record its seed, but its state gives that away.

    Seeding repeats the seed over 624 words, and the operating system supplies all 624. So this
    undoes the seeding, and looks for repeats. Each 624 words drawn since then must be undone first.
    """
    state = list(generator.getstate()[1][:_WORDS])
    initial = [19650218]
    for index in range(1, _WORDS):
        initial.append((_scrambled(initial[-1], 1812433253) + index) & _MASK)
    for _ in range(_MOST_TWISTS):
        mixed = [
            (state[i] + i & _MASK) ^ _scrambled(state[i - 1], 1566083941) for i in range(_WORDS)
        ]
        seed = {
            mixed[i] - (initial[i] ^ _scrambled(mixed[i - 1], 1664525)) & _MASK
            for i in range(1, _WORDS)
        }
        if len(seed) < _WORDS * 3 // 4:
            return True
        _untwist(state)
    return False


def _scrambled(word: int, factor: int) -> int:
    return (word ^ word >> 30) * factor & _MASK


def _untwist(state: list[int]) -> None:
    def source(index: int) -> int:
        word = state[index] ^ state[(index + _SHIFT) % _WORDS]
        return ((word ^ 0x9908B0DF) << 1 | 1 if word >> 31 else word << 1) & _MASK

    for index in reversed(range(_WORDS)):
        state[index] = source(index) & 0x80000000 | source(index - 1) & 0x7FFFFFFF
