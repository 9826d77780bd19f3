"""What a streaming job asks for, checked and as plain data. Both engines work from this."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from happy.errors import ParameterError
from happy.hadoop import properties as names
from happy.hadoop.properties import flag, number
from happy.log import log
from happy.storage import Location, Resolver
from happy.streaming import classes, keyspec
from happy.streaming.keyspec import KeyRange
from happy.streaming.scripts import Script, Shipment, Shipped


class Cut(NamedTuple):
    """How a line is cut into a pair: the key is its first `fields` fields.

    If `separator` is empty, the whole line is the key.
    """

    separator: bytes
    fields: int = 1


class Join(NamedTuple):
    """How a pair is joined into a line. `keys` and `values` say which of them it includes."""

    separator: bytes
    keys: bool = True
    values: bool = True


@dataclass(frozen=True)
class KeyRules:
    """Which ranges of a key's fields choose its partition, and which its place in the order."""

    separator: bytes
    by_fields: bool  # Whether the partitioner is KeyFieldBasedPartitioner.
    partition: list[KeyRange]
    order: list[KeyRange]


@dataclass(frozen=True)
class Pipes:
    """The form of the lines on each of the job's pipes, and in its output."""

    from_file: Cut
    to_mapper: Join
    from_mapper: Cut
    to_reducer: Join
    from_reducer: Cut
    to_file: Join


@dataclass(frozen=True)
class Spec:
    """All that a streaming job asks for.

    A mapper, combiner or reducer is a script, the name of a Java class, or `None` to pass pairs on.
    """

    mapper: Script | str | None
    combiner: Script | str | None
    reducer: Script | str | None
    reducers: int
    files: list[Shipped]
    libjars: list[Location]
    variables: dict[str, str]
    input_format: str
    output_format: str
    lazy_output: bool
    partitioner: str
    comparator: str
    properties: dict[str, str]  # These have their new names.
    keys: KeyRules
    pipes: Pipes
    timeout: float  # This is in seconds, and 0 means no limit.
    checks_status: bool  # Whether a script that exits with an error fails its task.
    reporter_prefix: str
    longest_line: int


def from_settings(settings: Mapping[str, Any], resolver: Resolver) -> Spec:
    properties = names.under_new_names(settings["jobargs"])
    shipment = Shipment(resolver)
    shipment.add(settings["files"] + settings["includepaths"])
    shipment.add(settings["archives"], unpack=True)
    reducers = 1 if settings["reducetasks"] is None else settings["reducetasks"]
    if settings["reducer"] == "NONE":
        reducers = 0
    mapper = _program("mapper", settings["mapper"], shipment)
    combiner, reducer = (
        _program(role, settings[role], shipment) if reducers else None
        for role in ("combiner", "reducer")
    )
    input_format = classes.INPUT_FORMATS.full_name(settings["inputformat"])
    partitioner = classes.PARTITIONERS.full_name(
        settings["partitioner"] or properties.get(names.PARTITIONER, classes.HASH_PARTITIONER)
    )
    comparator = classes.COMPARATORS.full_name(
        properties.get(names.COMPARATOR, classes.TEXT_COMPARATOR)
    )
    return Spec(
        mapper,
        combiner,
        reducer,
        reducers,
        shipment.files,
        [resolver.locate(jar, local=True) for jar in settings["libjars"]],
        settings["cmdenv"],
        input_format,
        classes.OUTPUT_FORMATS.full_name(settings["outputformat"]),
        settings["lazyoutput"],
        partitioner,
        comparator,
        properties,
        _key_rules(properties, partitioner, comparator),
        _pipes(properties, input_format, bool(mapper), bool(reducer)),
        number(properties, names.TIMEOUT, 600_000) / 1000,
        flag(properties, "stream.non.zero.exit.is.failure", True),
        properties.get("stream.stderr.reporter.prefix", "reporter:"),
        settings["maxrecordsize"],
    )


def refuse_on_any_engine(properties: Mapping[str, str]) -> None:
    for name in properties:
        if advice := names.advice_against(names.new_name(name), names.REFUSED_IN_STREAMING_JOBS):
            raise ParameterError(f"A streaming job can't set the property {name}. {advice}")


def refuse_what_needs_hadoop(spec: Spec, properties: Mapping[str, str]) -> None:
    """Refuse what the embedded engine can't do. `properties` has the user's own spellings."""
    needs = [
        f"the property {name}={value!r}"
        for name, value in properties.items()
        if names.needs_hadoop(name, value)
    ]
    for role in ("mapper", "combiner", "reducer"):
        if isinstance(program := getattr(spec, role), str):
            needs.append(f"the Java {role} {program}")
    for family, name in (
        (classes.INPUT_FORMATS, spec.input_format),
        (classes.OUTPUT_FORMATS, spec.output_format),
        (classes.PARTITIONERS, spec.partitioner),
        (classes.COMPARATORS, spec.comparator),
    ):
        if name not in family.members:
            needs.append(f"the Java {family.what} {name}")
    reads = classes.INPUT_FORMATS.members.get(spec.input_format)
    if not spec.mapper and (reads == "sequence" or (reads == "text" and spec.reducers)):
        # Its keys would not be text, but offsets or whatever a SequenceFile holds.
        needs.append(f"{classes.IDENTITY_MAPPER} on this input (did you mean the mapper cat?)")
    if needs:
        raise ParameterError(
            f"This engine has no Java, and can't honour {' or '.join(needs)}. "
            "Set HADOOP_HOME to run this job on Hadoop."
        )


def _program(role: str, command: Any, shipment: Shipment) -> Script | str | None:
    if command in (None, classes.IDENTITY_MAPPER, classes.IDENTITY_REDUCER):
        return None
    if isinstance(command, str) and all(each.name != command for each in shipment.files):
        is_aggregate = role == "reducer" and command.lower() == "aggregate"
        if is_aggregate or (classes.is_class_name(command) and not os.path.isfile(command)):
            return command
    return shipment.script(role, command)


def _key_rules(properties: Mapping[str, str], partitioner: str, comparator: str) -> KeyRules:
    def ranges(name: str) -> list[KeyRange]:
        return keyspec.parse(properties.get(name, ""), name)

    by_fields = partitioner == classes.FIELD_PARTITIONER
    partition = ranges(names.PARTITIONER_OPTIONS) if by_fields else []
    if names.PARTITIONER_FIELDS in properties:
        fields = number(properties, names.PARTITIONER_FIELDS, 0)
        partition = [KeyRange(last_field=fields)] if fields > 0 else []
    compares_fields = comparator in (classes.FIELD_COMPARATOR, classes.NEW_FIELD_COMPARATOR)
    for name, is_default, needed in (
        (names.PARTITIONER_OPTIONS, partitioner == classes.HASH_PARTITIONER, "Partitioner"),
        (names.PARTITIONER_FIELDS, partitioner == classes.HASH_PARTITIONER, "Partitioner"),
        (names.COMPARATOR_OPTIONS, comparator == classes.TEXT_COMPARATOR, "Comparator"),
    ):
        if is_default and name in properties:
            log.warning("%s has no effect, because the job lacks KeyFieldBased%s.", name, needed)
    order = ranges(names.COMPARATOR_OPTIONS) if compares_fields else []
    return KeyRules(_separator(properties, names.KEY_SEPARATOR), by_fields, partition, order)


def _pipes(
    properties: Mapping[str, str], input_format: str, has_mapper: bool, has_reducer: bool
) -> Pipes:
    def keys_only(pipe: str) -> bool:
        return properties.get(f"stream.{pipe}", "").lower() == "keyonlytext"

    def cut(phase: str) -> Cut:
        if keys_only(f"{phase}.output"):
            return Cut(b"")
        fields = number(properties, f"stream.num.{phase}.output.key.fields", 1)
        separator = _separator(properties, f"stream.{phase}.output.field.separator")
        return Cut(separator, max(fields, 1))

    def join(phase: str) -> Join:
        if keys_only(f"{phase}.input"):
            return Join(b"", values=False)
        return Join(_separator(properties, f"stream.{phase}.input.field.separator"))

    to_mapper, to_reducer = join("map"), join("reduce")
    if to_mapper.values and flag(properties, names.IGNORE_KEY, input_format == classes.TEXT_INPUT):
        to_mapper = Join(b"", keys=False)
    # A line that is all key has NullWritable for its value. Hadoop leaves that out of a file, but
    # writes it to a script as "(null)".
    maps_to_null = has_mapper and keys_only("map.output")
    if maps_to_null and to_reducer.values:
        to_reducer = Join(to_reducer.separator + b"(null)")
    ends_with_null = keys_only("reduce.output") if has_reducer else maps_to_null
    to_file = Join(b"" if ends_with_null else _separator(properties, names.OUTPUT_SEPARATOR))
    # Hadoop uses only the low byte of this separator's first character.
    from_file = Cut(bytes([ord(properties.get(names.INPUT_SEPARATOR, "\t")[0]) & 0xFF]))
    return Pipes(from_file, to_mapper, cut("map"), to_reducer, cut("reduce"), to_file)


def _separator(properties: Mapping[str, str], name: str) -> bytes:
    return properties.get(name, "\t").encode("utf-8", "surrogateescape")
