"""Quicker and stateless equivalents of mrjob's built-in protocols."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]
from typing import Any, Literal

from mrjob import protocol

from happy.optimizer.analysis.purity import pure

Emit = Callable[[Any, Any], None]
TextForm = Literal["text", "json"]

_SHORT_LIST = 8
_SCALARS = frozenset({str, int, float, bool, type(None)})
_TEXT = frozenset({str})

_encode = c_make_encoder(
    None, json.JSONEncoder().default, encode_basestring_ascii, None, ": ", ", ", False, False, True
)
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class Codec:
    """One field of a protocol. `round_trip(value)` is a shortcut for `loads(dumps(value))`."""

    dumps: Callable[[Any], Any]
    loads: Callable[[Any], Any]
    round_trip: Callable[[Any], Any]

    def emitter(self, collect: Callable[..., None], sorts_values: bool) -> Emit:
        """A function that collects a pair's encoded key, and its value as it would be read back."""
        dumps, round_trip = self.dumps, self.round_trip

        def emit(key: Any, value: Any) -> None:
            is_scalar = type(value) is int or type(value) is str or type(value) is float
            collect(dumps(key), value if is_scalar else round_trip(value))

        def emit_sorted(key: Any, value: Any) -> None:
            collect(dumps(key), dumps(value), round_trip(value))

        return emit_sorted if sorts_values else emit


class _TextCodec(Codec):
    """`TextProtocol` escapes nothing, so a tab or a line break moves text between the fields."""

    def emitter(self, collect: Callable[..., None], sorts_values: bool) -> Emit:
        text = protocol.TextProtocol()
        keep = super().emitter(collect, sorts_values) if sorts_values else collect

        def emit(key: Any, value: Any) -> None:
            if _is_one_line(key, value):
                keep(key, value)
            else:
                for line in text.write(key, value).split(b"\n"):
                    keep(*text.read(line.rstrip(b"\r")))

        return emit


def _is_one_line(key: Any, value: Any) -> bool:
    return (
        type(key) is str
        and type(value) is str
        and not ("\t" in key or "\n" in key or "\n" in value or "\r" in value)
    )


def _same(value: Any) -> Any:
    return value


@pure
@functools.wraps(json.dumps, assigned=())  # So the optimizer uses its kernel for that.
def json_dumps(value: Any) -> str:
    """`json.dumps`, without the cost of making a new encoder for each call."""
    if type(value) is str:
        return encode_basestring_ascii(value)
    return "".join(_encode(value, 0))


@pure
def json_loads(text: str) -> Any:
    return text[1:-1] if text[0] == '"' and "\\" not in text else _decode(text)[0]


@pure
def _ujson_loads(text: str) -> Any:
    return text[1:-1] if text[0] == '"' and "\\" not in text else protocol.ujson.loads(text)


def _json(dumps: Callable[[Any], Any], loads: Callable[[Any], Any]) -> Codec:
    def round_trip(value: Any) -> Any:
        # The optimizer can follow these tests, and settles them once for a whole column.
        kind = type(value)
        if kind is tuple or (kind is list and len(value) <= _SHORT_LIST):
            for item in value:
                if not (
                    type(item) is int or type(item) is str or type(item) is float or item is None
                ):
                    return loads(dumps(value))
            return list(value)
        if kind is int or kind is str or kind is float or value is None or _is_flat(value):
            return value
        return loads(dumps(value))

    return Codec(dumps, loads, round_trip)


@pure
def _is_flat(value: Any) -> bool:
    """Whether it is a list or dict of scalars, which JSON reads back as it was."""
    if type(value) is dict and _TEXT.issuperset(map(type, value)):
        return _SCALARS.issuperset(map(type, value.values()))
    return type(value) is list and _SCALARS.issuperset(map(type, value))


def codec_of(internal: Any) -> Codec | None:
    """The codec of a built-in protocol that encodes its key and its value alike."""
    kind = type(internal)
    if kind is protocol.StandardJSONProtocol:
        return _json(json_dumps, json_loads)
    if kind is protocol.UltraJSONProtocol:
        return _json(protocol.ujson.dumps, _ujson_loads)
    if kind in (protocol.RapidJSONProtocol, protocol.SimpleJSONProtocol):
        return _json(internal._dumps, internal._loads)
    if kind is protocol.PickleProtocol:  # The shuffle pickles values too.
        return Codec(internal._dumps, internal._loads, _same)
    if kind is protocol.ReprProtocol:
        dumps, loads = internal._dumps, internal._loads
        return Codec(dumps, loads, lambda value: loads(dumps(value)))
    return _TextCodec(_same, _same, _same) if kind is protocol.TextProtocol else None


def line_emitter(output: Any, collect: Callable[[None, bytes], None]) -> Emit:
    """A function that collects the line that the protocol would write for a pair."""
    kind, write = type(output), output.write
    is_ultra = kind in (protocol.UltraJSONProtocol, protocol.UltraJSONValueProtocol)
    dumps = protocol.ujson.dumps if is_ultra else json_dumps
    if kind in (protocol.StandardJSONProtocol, protocol.UltraJSONProtocol):
        return lambda key, value: collect(None, f"{dumps(key)}\t{dumps(value)}".encode())
    if kind in (protocol.StandardJSONValueProtocol, protocol.UltraJSONValueProtocol):
        return lambda _, value: collect(None, dumps(value).encode())
    return lambda key, value: collect(None, write(key, value))


def text_form(given: Any) -> TextForm | None:
    """What an input protocol makes of a line, if it can start from the text and not the bytes."""
    if type(given) in (protocol.StandardJSONValueProtocol, protocol.UltraJSONValueProtocol):
        return "json"
    return "text" if type(given) is protocol.TextValueProtocol else None


def json_reader(given: Any) -> Callable[[str], Any]:
    return protocol.ujson.loads if type(given) is protocol.UltraJSONValueProtocol else json.loads


def built_in(job_class: type) -> dict[str, type]:
    """Those of the class's protocols that are mrjob's, by the attribute's name."""
    names = ("INPUT_PROTOCOL", "INTERNAL_PROTOCOL", "OUTPUT_PROTOCOL")
    kinds = {name: getattr(job_class, name) for name in names}
    return {n: k for n, k in kinds.items() if getattr(k, "__module__", "") == protocol.__name__}


def json_libraries() -> list[str]:
    """The distributions from which mrjob chooses its JSON. They differ in what they write."""
    modules = {
        "ujson": protocol.ujson,
        "python-rapidjson": protocol.rapidjson,
        "simplejson": protocol.simplejson,
    }
    return [name for name, module in modules.items() if module]
