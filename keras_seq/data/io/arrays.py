"""Reads NumPy's files, without their pickles and without trusting their headers."""

import io
import math
import zipfile

import numpy as np

from keras_seq.data.checks import check_bytes
from keras_seq.data.io.archives import check_ratio, damage_as_os_error
from keras_seq.data.io.files import report_read_errors
from keras_seq.errors import InputError


class PickledError(InputError):
    def __init__(self, file: str, key: str) -> None:
        super().__init__(
            f"{file} holds pickled objects, and reading those can run code. Save an array of "
            "plain values with numpy.save."
        )
        self.key = key


def read_arrays(file: str, raw: bytes, max_bytes: int) -> dict[str, np.ndarray]:
    """The arrays of a .npz by name, or the array of a .npy under an empty name."""
    if not raw.startswith(b"PK"):
        return {"": read_array(file, raw)}
    with report_read_errors(file), damage_as_os_error(), zipfile.ZipFile(io.BytesIO(raw)) as npz:
        check_npz(file, npz, len(raw))
        check_bytes(file, sum(x.file_size for x in npz.infolist()), max_bytes, "Split it.")
        members = {x.filename: npz.open(x).read(x.file_size) for x in npz.infolist()}
    members = {name.removesuffix(".npy"): member for name, member in members.items()}
    return {key: read_array(file, member, key) for key, member in members.items()}


def check_npz(file: str, archive: zipfile.ZipFile, size: int) -> None:
    check_ratio(file, sum(member.file_size for member in archive.infolist()), size)
    if {x.compress_type for x in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError(f"{file} is not compressed as NumPy does it. Save it with numpy.savez.")


def read_array(file: str, raw: bytes, key: str = "") -> np.ndarray:
    """The header is read first: it says whether this is a pickle, and may lie about the size."""
    stream, npy = io.BytesIO(raw), np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if not dtype.hasobject:
            if math.prod(size or 1 for size in shape) * (dtype.itemsize or 1) > len(raw):
                raise ValueError("it is truncated, or shorter than its header says")
            return npy.read_array(io.BytesIO(raw), allow_pickle=False)
    except Exception as error:  # NumPy parses the header as Python, and passes on what that raises
        raise InputError(
            f"{file} is not a whole NumPy file ({error!s:.100}). Save it with numpy.save or savez."
        ) from error
    raise PickledError(file, key)
