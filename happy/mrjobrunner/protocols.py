"""Quicker and stateless equivalents of mrjob's built-in protocols."""

import json
from collections.abc import Callable
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from mrjob import protocol

# Every built-in protocol reads these back just as they were written.
SCALARS = frozenset({str, int, float, bool, type(None)})

_encode = c_make_encoder(
    None, json.JSONEncoder().default, encode_basestring_ascii, None, ": ", ", ", False, False, True
)
_decode = json.JSONDecoder().raw_decode


class Codec(NamedTuple):
    """One field of a protocol. `round_trip(value)` is a shortcut for `loads(dumps(value))`."""

    dumps: Callable[[Any], Any]
    loads: Callable[[Any], Any]
    round_trip: Callable[[Any], Any]


def json_dumps(value: Any) -> str:
    """`json.dumps`, without the cost of making a new encoder for each call."""
    if type(value) is str:
        return encode_basestring_ascii(value)
    return "".join(_encode(value, 0))


def json_loads(text: str) -> Any:
    return _decode(text)[0]


def _json(dumps: Callable[[Any], Any], loads: Callable[[Any], Any]) -> Codec:
    def round_trip(value: Any) -> Any:
        if (type(value) is tuple or type(value) is list) and SCALARS.issuperset(map(type, value)):
            return list(value)
        return loads(dumps(value))

    return Codec(dumps, loads, round_trip)


def codec_of(internal: Any) -> Codec | None:
    """The codec of a built-in protocol that encodes its key and its value alike."""
    kind = type(internal)
    if kind is protocol.StandardJSONProtocol:
        return _json(json_dumps, json_loads)
    if kind is protocol.UltraJSONProtocol:
        return _json(protocol.ujson.dumps, protocol.ujson.loads)
    if kind in (protocol.RapidJSONProtocol, protocol.SimpleJSONProtocol):
        return _json(internal._dumps, internal._loads)
    if kind is protocol.PickleProtocol:  # The shuffle pickles values too.
        return Codec(internal._dumps, internal._loads, lambda value: value)
    if kind is protocol.ReprProtocol:
        dumps, loads = internal._dumps, internal._loads
        return Codec(dumps, loads, lambda value: loads(dumps(value)))
    return None


def writer_of(output: Any) -> Callable[[Any, Any], bytes]:
    """The protocol's `write`, or a quicker function that gives the same lines."""
    if type(output) is protocol.StandardJSONProtocol:
        return lambda key, value: f"{json_dumps(key)}\t{json_dumps(value)}".encode()
    if type(output) is protocol.StandardJSONValueProtocol:
        return lambda _, value: json_dumps(value).encode()
    write: Callable[[Any, Any], bytes] = output.write
    return write


def is_plain_text(given: Any) -> bool:
    """Whether the protocol is the default one for input, whose record is `None` and the text."""
    return type(given) is protocol.TextValueProtocol


def json_libraries() -> list[str]:
    """The distributions from which mrjob chooses its JSON. They differ in what they write."""
    modules = {
        "ujson": protocol.ujson,
        "python-rapidjson": protocol.rapidjson,
        "simplejson": protocol.simplejson,
    }
    return [name for name, module in modules.items() if module]
