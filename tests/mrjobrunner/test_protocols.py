"""The shortcuts give just what mrjob's protocols do."""

import pytest
import ujson
from hypothesis import given
from hypothesis import strategies as st
from mrjob import protocol

from happy.mrjobrunner import protocols
from happy.optimizer import building
from happy.optimizer.columns import Record
from happy.optimizer.operations import Operations

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
WORDS = st.text(max_size=3) | st.text('a/"\\\x7f ', max_size=3)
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


@pytest.mark.parametrize("dumps", [protocols.json_dumps, ujson.dumps])
@given(st.lists(st.tuples(WORDS, st.integers(), SCALARS)))
def test_the_optimizer_encodes_keys_in_the_same_way(dumps, rows):
    def encoded(column):
        found, bad = Operations(set(), iter).apply(dumps, [column])
        assert bad is None
        return found.objects()

    rows = [("key", 1, None)] * 200 + rows  # If most rows needed escapes, Python would do them all.
    word, *others = (building.from_objects(list(each))[0] for each in zip(*rows, strict=True))
    nested = Record.of(tuple, [word, Record.of(list, others, len(rows))], len(rows))
    assert encoded(word) == [dumps(row[0]) for row in rows]
    assert encoded(nested) == [dumps((row[0], row[1:])) for row in rows]
