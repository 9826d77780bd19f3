"""The shortcuts give just what mrjob's protocols do."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mrjob import protocol

from happy.mrjobrunner import protocols
from happy.optimizer import columns
from happy.optimizer.kernels import jsontext
from happy.optimizer.operations import Operations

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
    protocols.line_emitter(kind(), lambda _, written: carried.append(written))(key, value)
    assert carried[-1] == line


def test_a_subclass_gets_no_shortcut():
    assert protocols.codec_of(type("Own", (protocol.StandardJSONProtocol,), {})()) is None


@pytest.mark.parametrize("kind", [protocol.StandardJSONProtocol, protocol.JSONProtocol])
@given(st.lists(st.text(max_size=3) | st.text('a/"\\\x7f ', max_size=3)))
def test_keys_are_quoted_on_columns_as_in_python(kind, odd):
    keys, dumps = ["key"] * 200 + odd + [""], protocols.codec_of(kind()).dumps
    column = columns.Text.from_arrow(pa.array(keys, pa.large_string()))
    assert jsontext.encoded(dumps, column) or len(odd) > 40
    assert Operations(set(), iter).apply(dumps, [column])[0].objects() == list(map(dumps, keys))
