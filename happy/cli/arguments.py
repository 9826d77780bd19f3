"""The parser of a job's command line, made from its own options and the table of parameters."""

import argparse
import dis
import enum
import inspect
import typing
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, NoReturn

from happy.cli.values import Syntax, allows_none, syntax_of
from happy.engines import ENGINES
from happy.errors import ParameterError, nearest
from happy.jobs import options, parameters
from happy.state import annotations

SIDES = ("left", "right")
# These are part of what a job means, and its code is written for one value of each.
_NOT_OFFERED = ("inputpaths", "outputpath", "totalorder", "reversekeys", "descending")
# What a parameter's type doesn't tell. Any that is not here is still offered.
_MEANINGS = {
    "inputformat": ("FORMAT", "how to read the input"),
    "outputformat": ("FORMAT", "how to write the output"),
    "compressoutput": ("", "compress the output"),
    "compressiontype": ("CODEC", "with this codec"),
    "sequencetype": ("TYPE", "BLOCK or RECORD, for a SequenceFile"),
    "maptasks": ("", "cut the input into about this many tasks"),
    "reducetasks": ("", "the number of reduce tasks"),
    "jobname": ("NAME", "the name shown in messages"),
    "localjob": ("", "run on this machine, even if Hadoop is set up"),
    "localfs": ("", "take paths to be on this machine's disk"),
    "includepaths": ("PATH", "a file or folder for tasks to read"),
    "overwrite": ("", "replace an earlier output"),
    "checkpointpath": ("FOLDER", "keep finished work there, and resume from it"),
    "workers": ("", "tasks at once on this machine; 0 is for a debugger"),
    "memory": ("SIZE", "each task's memory for the shuffle"),
    "attempts": ("", "the most attempts at a task"),
    "tasktimeout": ("SECONDS", "end an attempt that makes no progress for this long"),
    "inputencoding": ("NAME", "the encoding of text"),
    "inputerrors": ("HANDLER", "for bytes that can't be decoded"),
    "maxrecordsize": ("SIZE", "the largest record"),
    "maxbadrecords": ("", "how many bad records may be set aside"),
    "maxbadfiles": ("", "how many damaged input files may be set aside"),
    "packages": ("NAME", "a distribution to ship to the nodes"),
    "python": ("PATH", "the interpreter on the nodes"),
}
_UNSET: Any = object()


class Arguments(NamedTuple):
    """What a command line gives. `paths` are for `inputpaths`, or for a join's two sides."""

    paths: dict[str, list[str]]
    output: str | None
    options: dict[str, Any]
    parameters: dict[str, Any]
    for_run: dict[str, Any]  # the keywords of `run`


class _Flag(NamedTuple):
    """A job's option or parameter. A default of `_UNSET` is not known, or there is none."""

    name: str
    syntax: Syntax
    default: Any
    help: str = ""
    is_required: bool = False

    @property
    def spellings(self) -> list[str]:
        return list(dict.fromkeys([f"--{self.name.replace('_', '-')}", f"--{self.name}"]))

    def parse(self, text: str) -> Any:
        try:
            return self.syntax.parse(text)
        except ValueError:
            wanted = f"{self.spellings[0]} must be {self.syntax.wanted}, not {text!r}."
            raise argparse.ArgumentError(None, wanted) from None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sentence = message[0].upper() + message[1:] + ("" if message[-1] in ".?" else ".")
        raise ParameterError(f"{sentence} See {self.prog} --help.")


def status_file(job_class: type, words: list[str]) -> str | None:
    """The file of `--status`, which is wanted even if the rest of the command line is wrong."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--status", nargs="?")
    name: str | None = parser.parse_known_args(words)[0].status
    return None if "status" in options.declared_by(job_class) else name


def parse(job_class: type, words: list[str], preset: dict[str, Any]) -> Arguments:
    """Raises `ParameterError`, and exits after `--help`. `preset` has further defaults."""
    own, offered = _own_flags(job_class, preset), _parameter_flags(job_class, preset)
    sides = [side for side in SIDES if side in parameters.declared_by(job_class)]
    parser = _parser(job_class, own, sides)
    for title, flags in (("Happy's parameters", offered), ("the job's options", own)):
        group = parser.add_argument_group(title)
        for flag in flags:
            _add(group, flag, words)
    # The job's options were added last so that their names win, but they are what a reader wants.
    parser._action_groups.insert(1, parser._action_groups.pop())

    # `parse_intermixed_args` loses what follows "--" in some versions of Python.
    end = words.index("--") if "--" in words else len(words)
    namespace, unknown = parser.parse_known_intermixed_args(words[:end])
    if unknown:
        known = [flag.spellings[0] for flag in own + offered]
        meant = nearest(unknown[0].partition("=")[0], known, 0.75)
        parser.error(
            f"Unknown argument {unknown[0]}." + (f" Did you mean {meant}?" if meant else "")
        )
    given = vars(namespace)
    paths = {side: given.get(side, []) for side in sides}
    inputs = given.get("inputpaths", []) + words[end + 1 :]
    if missing := [f.spellings[0] for f in own if f.is_required and f.name not in given]:
        parser.error(f"{job_class.__name__} needs {' and '.join(missing)}.")
    implied = {f.name: f.default for f in own if not _has_default(job_class, f.name, preset)}
    return Arguments(
        paths | {"inputpaths": inputs},
        given.get("outputpath"),
        {name: v for name, v in implied.items() if v is not _UNSET} | _values(own, given),
        _values(offered, given) | ({"jobargs": dict(given["-D"])} if "-D" in given else {}),
        {name: given[f"--{name}"] for name in ("engine", "scratch") if f"--{name}" in given},
    )


def _parser(job_class: type, own: list[_Flag], sides: list[str]) -> _Parser:
    required = [f"{flag.spellings[0]} {flag.syntax.metavar}" for flag in own if flag.is_required]
    inputs = [f"--{side} INPUT" for side in sides] or ["[INPUT...]"]
    usage = " ".join([*inputs, "[-o OUTPUT]", *required, "[OPTION...]"])
    parser = _Parser(
        usage=f"%(prog)s {usage.replace('%', '%%')}",
        description=inspect.cleandoc(job_class.__doc__ or ""),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
        conflict_handler="resolve",
    )
    add, an_input = parser.add_argument, "a file, folder or glob, or - for stdin"
    for side in sides:
        add(f"--{side}", action="append", metavar="INPUT", help=an_input)
    if not sides:
        add("inputpaths", nargs="*", default=[], metavar="INPUT", help=an_input)
    add("-o", "--outputpath", metavar="OUTPUT", help="the folder to write, or - for stdout")
    # These have names that no option of the job's can have.
    add("--status", dest="--status", metavar="FILE", help="write how the run ended, as JSON")
    add("--engine", dest="--engine", metavar="NAME", help=f"one of {', '.join(ENGINES)}")
    add("--scratch", dest="--scratch", metavar="FOLDER", help="a folder that all nodes can reach")
    add("-D", dest="-D", action="append", type=_property, metavar="NAME=VALUE", help="a property")
    return parser


def _property(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentError(None, f"-D must be NAME=VALUE, not {text!r}.")
    return name, value


def _add(group: Any, flag: _Flag, words: list[str]) -> None:
    syntax, names = flag.syntax, flag.spellings
    notes = [flag.help, "(may be repeated)" if syntax.collection else ""]
    if syntax.is_switch and syntax.metavar != "BOOL":
        notes.append(f"(or {names[0]}={syntax.metavar})")
    if flag.is_required:
        notes.append("(required)")
    elif shown := _shown(flag.default):
        notes.append(f"(default: {shown})")
    help = " ".join(filter(None, notes)).replace("%", "%%")

    def add(name: str, help: str = argparse.SUPPRESS, **how: Any) -> None:
        group.add_argument(name, dest=flag.name, help=help, **how)

    for name in names:
        described = help if name == names[0] else argparse.SUPPRESS
        if not syntax.is_switch:
            action = "append" if syntax.collection else "store"
            add(name, described, action=action, type=flag.parse, metavar=syntax.metavar)
            continue
        add(name, described, action="store_const", const=True)
        opposite = "" if flag.default is True and name == names[0] else argparse.SUPPRESS
        add(f"--no-{name[2:]}", opposite, action="store_const", const=False)
        # A switch must not take the word after it, so each "--name=text" is a switch of its own.
        for word in (word for word in words if word.startswith(f"{name}=")):
            try:
                add(word, action="store_const", const=flag.parse(word.partition("=")[2]))
            except argparse.ArgumentError as error:
                raise ParameterError(str(error)) from None


def _shown(default: Any) -> str:
    if isinstance(default, list | tuple | set | frozenset):
        return ", ".join(map(_shown, default))
    if isinstance(default, enum.Enum):
        return default.value if type(default.value) is str else default.name
    is_hidden = default is None or default is False or default is _UNSET
    return "" if is_hidden or isinstance(default, property) else str(default)


def _values(flags: list[_Flag], given: dict[str, Any]) -> dict[str, Any]:
    return {
        flag.name: gather(given[flag.name]) if (gather := flag.syntax.collection) else value
        for flag in flags
        if (value := given.get(flag.name, _UNSET)) is not _UNSET
    }


def _own_flags(job_class: type, preset: dict[str, Any]) -> list[_Flag]:
    keywords = annotations.signature(job_class).parameters
    flags = []
    for name, hint in options.declared_by(job_class).items():
        default = preset.get(name, getattr(job_class, name, _UNSET))
        if isinstance(default, property):
            continue
        if not (syntax := syntax_of(type(default) if hint is Any else hint)):
            continue
        is_required = not _has_default(job_class, name, preset)
        if is_required and (allows_none(hint) or syntax.is_switch):
            default, is_required = None if allows_none(hint) else False, False
        elif default is _UNSET and name in keywords and not is_required:
            default = keywords[name].default
        notes = typing.get_args(hint)[1:] if typing.get_origin(hint) is Annotated else ()
        help = " ".join(note for note in notes if isinstance(note, str))
        flags.append(_Flag(name, syntax, default, help, is_required))
    return flags


def _has_default(job_class: type, name: str, preset: dict[str, Any]) -> bool:
    """Whether the option gets a value without its flag. The job's own code may assign it one."""
    if name in preset:
        return True
    if keyword := annotations.signature(job_class).parameters.get(name):
        return keyword.default is not keyword.empty or hasattr(job_class, name)
    return hasattr(job_class, name) or any(
        (instruction.opname, instruction.argval) == ("STORE_ATTR", name)
        for base in job_class.__mro__
        for method in vars(base).values()
        if inspect.isfunction(method) and not parameters.is_ours(base)
        for instruction in dis.get_instructions(inspect.unwrap(method))
    )


def _parameter_flags(job_class: type, preset: dict[str, Any]) -> list[_Flag]:
    table = parameters.declared_by(job_class)
    hints = {
        name: hint
        for base in reversed(job_class.__mro__)
        if parameters.is_ours(base)
        for name, hint in annotations.of(base).items()
    }
    flags = []
    for name, parameter in table.items():
        if name not in _NOT_OFFERED and (syntax := syntax_of(hints[name])):
            metavar, help = _MEANINGS.get(name, ("", ""))
            default = preset.get(name, getattr(job_class, name, parameter.default))
            flags.append(_Flag(name, _lenient(syntax, metavar), default, help))
    return flags


def _lenient(syntax: Syntax, metavar: str) -> Syntax:
    """Pass on text that the type doesn't take, for the parameter's own check to judge."""

    def parse(text: str) -> Any:
        with suppress(ValueError):
            return syntax.parse(text)
        return text

    return syntax._replace(parse=parse, metavar=metavar or syntax.metavar)
