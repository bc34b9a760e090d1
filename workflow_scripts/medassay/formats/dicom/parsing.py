"""Opens a DICOM file with pydicom, a part at a time, and refuses one that is damaged.

`pydicom.dcmread` returns what there is of a file that is cut short, so that a structure set would silently lose its
last structures. It also holds everything in memory, and a SEG of a whole body can have a gigabyte of frames.
"""

from __future__ import annotations

import logging
import os
import struct
import tempfile
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from medassay import limits
from medassay.errors import InputError
from medassay.formats.folders import refuse_case_file
from medassay.formats.volume import Array

if TYPE_CHECKING:
    from pydicom import Dataset
    from pydicom.uid import UID

PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_TAG_OF_DATASET = 0x00030000  # the file's own meta information, in group 2, comes before it
_CHUNK_BYTES = 2**20
# What pydicom raises on damaged bytes, and what a value of the wrong type or length raises where it is used.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    struct.error,
    zlib.error,
)
# The filters of warnings and the levels of loggers belong to the whole process, so threads take turns.
_SILENCE = threading.RLock()


class _Element(NamedTuple):
    """The start of a data element. Its value representation (VR) is None where the file leaves VRs implicit."""

    tag: int
    vr: str | None
    length: int


class DicomFile:
    """An open DICOM file, which is read from its start to its end.

    Attributes:
        dataset: The data elements that have been read so far.
        syntax: The transfer syntax, which says how the pixels are compressed.
        stream: The file's bytes, after any deflation of the whole file is undone.
    """

    def __init__(self, path: Path, stream: BinaryIO, syntax: UID) -> None:
        from pydicom import Dataset

        self.path = path
        self.stream = stream
        self.syntax = syntax
        self.dataset = Dataset()
        self._is_implicit = syntax.is_transfer_syntax and syntax.is_implicit_VR
        self._is_little_endian = not syntax.is_transfer_syntax or syntax.is_little_endian
        self._next: _Element | None = None
        start = stream.tell()
        self._size = stream.seek(0, os.SEEK_END)
        stream.seek(start)

    @property
    def has_more(self) -> bool:
        """Whether a well-formed element follows those that have been read."""
        if self._next is None:
            return False
        return self._next.length == UNDEFINED_LENGTH or self._next.length <= self._size - self.stream.tell()

    def read_before(self, tag: int) -> Dataset:
        """Adds the elements that come before a tag to `dataset`, and returns it."""
        from pydicom.filereader import read_dataset

        def is_reached(found: int, vr: str | None, length: int) -> bool:
            if found >= tag:
                self._next = _Element(found, vr, length)
            elif length != UNDEFINED_LENGTH and length > self._size - self.stream.tell():
                raise refuse_damaged(self.path)
            return found >= tag

        self._next = None
        if self.stream.tell() == self._size:
            return self.dataset
        part = read_dataset(
            self.stream,
            self._is_implicit,
            self._is_little_endian,
            stop_when=is_reached,
            parent_encoding=self.dataset.original_character_set or "iso8859",
        )
        if self._next is None and self.stream.tell() != self._size:  # pydicom gave up at a value without an end
            raise refuse_damaged(self.path)
        if self.dataset:
            self.dataset.update(part)
        else:
            self.dataset = part
            self._is_implicit = bool(part.original_encoding[0])  # some files are not encoded as they say
        return self.dataset

    def enter(self, tag: int) -> int | None:
        """Moves to the value of a sequence or of the pixel data. Returns its length, or None if the file has none."""
        self.read_before(tag)
        if self._next is None or self._next.tag != tag:
            return None
        self.stream.seek(8 if self._next.vr is None else 12, os.SEEK_CUR)
        if self._next.length != UNDEFINED_LENGTH and self._next.length > self._size - self.stream.tell():
            raise refuse_damaged(self.path)
        return self._next.length

    def items_of(self, tag: int) -> Iterator[Dataset]:
        """Yields the items of a sequence one by one, and keeps none of them."""
        from pydicom.filereader import read_sequence_item

        length = self.enter(tag)
        if length is None:
            return
        end = self.stream.tell() + length
        encoding = self.dataset.original_character_set
        while self.stream.tell() < end:
            item = read_sequence_item(self.stream, self._is_implicit, self._is_little_endian, encoding)
            if item is None:
                return
            yield item

    def required(self, keyword: str, within: Dataset | None = None) -> Any:
        """Returns the value of an element of the file, or of an item within it, and refuses a file without it."""
        value = (self.dataset if within is None else within).get(keyword)
        if value is None or value == "":
            cause = f"the DICOM file has no {keyword}, so it is cut short or incomplete"
            raise refuse_case_file(self.path, cause, "Copy or export it again.", code="DAMAGED_FILE")
        return value


@contextmanager
def open_dicom(path: Path) -> Iterator[DicomFile]:
    """Opens a file, with or without its preamble. pydicom converts values on demand, so use them within the block."""
    from pydicom.errors import BytesLengthException
    from pydicom.filereader import read_preamble
    from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

    try:
        with _silence(), ExitStack() as stack:
            stream: BinaryIO = stack.enter_context(path.open("rb"))
            read_preamble(stream, force=True)
            meta = DicomFile(path, stream, ExplicitVRLittleEndian).read_before(_FIRST_TAG_OF_DATASET)
            syntax = UID(meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian)
            if syntax == DeflatedExplicitVRLittleEndian:
                inflated = stack.enter_context(tempfile.TemporaryFile())
                _inflate(path, stream, inflated)
                stream = inflated
            yield DicomFile(path, stream, syntax)
    except (PermissionError, FileNotFoundError):
        remedy = "Check that it is there, and that you have permission to read it."
        raise refuse_case_file(path, "the file cannot be read", remedy, code="UNREADABLE_FILE") from None
    except (*_DAMAGE, BytesLengthException):
        raise refuse_damaged(path) from None


def refuse_damaged(path: Path) -> InputError:
    cause = "the file is cut short, damaged or not DICOM"
    return refuse_case_file(path, cause, "Copy or export it again.", code="DAMAGED_FILE")


def text_of(dataset: Dataset, keyword: str) -> str:
    """Returns an element as text, which is empty if the element is missing."""
    from pydicom.multival import MultiValue

    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value)).strip()
    return str(value or "").strip()


def decimals_of(dataset: Dataset, keyword: str) -> Array:
    """Returns the numbers of a decimal string that has not been accessed yet, and none if it is missing.

    pydicom would make an object of each number, which is most of the time that it takes to read contours.
    """
    element = dataset.get_item(keyword)
    text = element.value.strip(b" \0") if element is not None and element.value else b""
    numbers = np.array(text.split(b"\\") if text else [], dtype=float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{keyword} is not finite")
    return numbers


def first_item(dataset: Dataset, keyword: str) -> Dataset | None:
    items = dataset.get(keyword)
    return items[0] if items else None


@contextmanager
def _silence() -> Iterator[None]:
    """Holds back the libraries' warnings and logs, which quote the values of a header."""
    loggers = [logging.getLogger(name) for name in ("pydicom", "highdicom")]
    with _SILENCE, warnings.catch_warnings(action="ignore"):
        levels = [logger.level for logger in loggers]
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def _inflate(path: Path, deflated: BinaryIO, inflated: BinaryIO) -> None:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        chunk = inflater.unconsumed_tail or deflated.read(_CHUNK_BYTES)
        n_written = inflated.write(inflater.decompress(chunk, _CHUNK_BYTES))
        if not chunk and not n_written and not inflater.eof:
            raise refuse_damaged(path)
        limits.require_within("unpacked_mb", inflated.tell() / 1e6, path, is_case_file=True)
    inflated.seek(0)
