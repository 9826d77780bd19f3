"""Tells from a file's first bytes that it is not the text it was taken for."""

import codecs
import re

from happy.formats.auto import SEQUENCE_START
from happy.formats.reading import ReadSettings

SAMPLE_BYTES = 4096

_COMPRESSED = {
    rb"\x1f\x8b\x08": ".gz",
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": ".bz2",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": ".zst",
    rb"\xfd7zXZ\0": ".xz",
    rb"\x89LZO\0": ".lzo",
    rb"\x04\x22\x4d\x18": ".lz4",
    rb"\xff\x06\0\0sNaPpY": ".snappy",
}
_FOREIGN = {
    rb"PK(?:\x03\x04|\x05\x06)": "a zip archive or a spreadsheet",
    rb".{257}ustar(?:\x0000|  \0)": "a tar archive",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x1f\x9d": "an archive",
    rb"\xd0\xcf\x11\xe0": "an Office document",
    rb"%PDF-\d\.\d\s": "a PDF document",
    rb"Obj\x01": "an Avro file",
    rb"ORC[\0-\x08\x11]|ORC\n[\0-\x08\x0b-\x1f]": "an ORC file",
    rb"ARROW1\0\0": "an Arrow file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef]": "an image",
}
# Not those that text is known to hold: white space, the bell, backspace and escape of terminals,
# Hive's delimiters (1 to 3) and ASCII's own (28 to 31).
_CONTROLS = bytes([0, 4, 5, 6, *range(14, 27)])
_ENCODING_OF_BOM = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BOM = re.compile(b"|".join(_ENCODING_OF_BOM))
_SIGNATURES = [*_COMPRESSED, *_FOREIGN]
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES), re.DOTALL)
_OTHERWISE = 'To open such files in the job itself, set inputformat = "path".'


def why_not_text(head: bytes, settings: ReadSettings) -> str | None:
    """What is wrong, and what to do, if a file that starts with `head` can't be read as text."""
    if match := _SIGNATURE.match(head):
        pattern = _SIGNATURES[(match.lastindex or 0) - 1]
        if pattern in _COMPRESSED:
            return _misnamed(_COMPRESSED[pattern])
        return f"this is {_FOREIGN[pattern]}, not text. {_OTHERWISE}"
    if SEQUENCE_START.match(head):
        return 'this is a SequenceFile, not text. Set inputformat = "sequence".'
    if head.startswith(b"PAR1\x15"):
        return 'this is a Parquet file, not text. Set inputformat = "parquet".'
    if _is_zlib(head):
        return _misnamed(".deflate")
    if encoding := _other_encoding(head, settings):
        return (
            f'this is {encoding} text, not {settings.encoding}. Set inputencoding = "{encoding}".'
        )
    if _is_block_framed(head) and "32" not in settings.encoding:
        return _misnamed(".snappy, .lz4 or .lzo_deflate")
    if _is_binary(head, settings):
        return (
            f"this is binary data, not {settings.encoding} text. If it is compressed, give it its "
            f"codec's suffix; if it is text, set inputencoding. {_OTHERWISE}"
        )
    return None


def _misnamed(suffix: str) -> str:
    return f"this is compressed data, not text. To be decompressed, its name must end in {suffix}."


def _is_zlib(head: bytes) -> bool:
    """Text may start with "x^", so the two bytes of zlib's header are not enough."""
    if head[:2] not in (b"x\x01", b"x^", b"x\x9c", b"x\xda"):
        return False
    import zlib

    decompressor = zlib.decompressobj()
    try:
        decompressor.decompress(head)
    except zlib.error:
        return False
    return decompressor.eof or (len(head) == SAMPLE_BYTES and not head.isascii())


def _is_block_framed(head: bytes) -> bool:
    plain, stored = int.from_bytes(head[:4]), int.from_bytes(head[4:8])
    fits = len(head) == SAMPLE_BYTES or 8 + stored <= len(head)
    return head == bytes(4) or (
        fits and plain < 1 << 24 and 0 < stored < min(2 * plain + 9, 1 << 19)
    )


def _other_encoding(head: bytes, settings: ReadSettings) -> str | None:
    if mark := _BOM.match(head):
        name, encoding = codecs.lookup(settings.encoding).name, _ENCODING_OF_BOM[mark[0]]
        fits = mark[0].decode(name, "replace") in ("", "\ufeff")
        return None if name.startswith(encoding) and fits else encoding
    if 0 in head and len(head) >= 4 and settings.ascii_line_ends:
        # With no BOM, a wide encoding shows in that it makes the zeros into ordinary characters.
        for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            text = head.decode(encoding, "replace")
            if len(re.findall("[\t\n\r -~]", text)) > 0.7 * len(text):
                return encoding
    return None


def _is_binary(head: bytes, settings: ReadSettings) -> bool:
    """Whether control characters are more common than in any text. A stray NUL is not enough."""
    if not settings.ascii_line_ends:
        text = head.decode(settings.encoding, "replace")
        odd = len(re.findall("[\0\x04-\x06\ufffd\ue000-\uf8ff]", text))
        return odd >= 8 and odd > len(text) / 20
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls < 3:
        return False
    # Random bytes have one control in 15, and two in five are not UTF-8.
    undecodable = head.decode("utf-8", "replace").count("\ufffd")
    if controls > len(head) / 50 and undecodable > len(head) / 20:
        return True
    return controls >= 16 and controls > len(head) / 4
