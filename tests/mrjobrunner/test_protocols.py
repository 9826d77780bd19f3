"""The shortcuts give just what mrjob's protocols do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob import protocol

from happy.mrjobrunner import protocols

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "kind", [protocol.StandardJSONProtocol, protocol.JSONProtocol, protocol.PickleProtocol]
)
@given(VALUES, VALUES)
def test_a_pair_comes_back_the_same(kind, key, value):
    codec, line = protocols.codec_of(kind()), kind().write(key, value)
    carried = []
    codec.emitter(lambda key, value: carried.extend([codec.loads(key), value]), False)(key, value)
    assert repr(tuple(carried)) == repr(kind().read(line))
    assert protocols.writer_of(kind())(key, value) == line


def test_a_subclass_gets_no_shortcut():
    assert protocols.codec_of(type("Own", (protocol.StandardJSONProtocol,), {})()) is None
