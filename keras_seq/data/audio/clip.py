"""One clip of sound, and the checks that every clip passes, wherever it came from."""

import io
import os
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import IO, Any, NamedTuple

import numpy as np

from keras_seq.data.audio import id3, integrity, mp3, ogg
from keras_seq.data.io import files
from keras_seq.data.io.files import open_single_file, read_pieces, report_read_errors, require_path
from keras_seq.data.source_row import SourceRow
from keras_seq.errors import InputError

MAX_SECONDS = 600
MIN_RATE, MAX_RATE = 1000, 384_000
MAX_VALUES = 1 << 28  # in all of a clip's channels: 1 GiB of float32
DEFAULT_RATE = 16_000
_MAX_CHANNELS = 64
_MAX_AMPLITUDE = 1e10  # past 32-bit samples given as floats; the squares of such still fit float32
_UNKNOWN_FRAMES = 1 << 62  # a FLAC written to a pipe claims at least this many
_ENDINGS = {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au"}
_ENDINGS |= {".caf", ".sph", ".w64"}
_ENDINGS |= {".m4a", ".aac", ".webm", ".wma"}  # not readable, but reported instead of skipped
_FORM = "Give a path, an array of samples, or (samples, rate)."


class TooLongError(InputError):
    """Stops the reading of the whole set. Other bad files are only left out."""


@dataclass(frozen=True, eq=False)
class Clip:
    samples: np.ndarray
    """`[n]` float32, one channel, with full scale at 1."""
    rate: int
    """Samples a second."""
    label: str | None = None
    speaker: str | None = None
    place: str = ""
    """Its file, for messages."""
    row: SourceRow = field(default_factory=SourceRow, repr=False)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


_WITH_OWN_RATE = Clip | str | os.PathLike | bytes | bytearray


def as_clip(sound: Any, rate: int | None = None, place: str = "the clip") -> Clip:
    """From a path, a file's bytes, an array, `(array, rate)` or a `Clip`.

    `rate` is that of a bare array, and `place` names a clip that has no file in messages.
    """
    if isinstance(sound, Clip):
        checked = _from_array(sound.samples, sound.rate, sound.place or place)
        return replace(checked, label=sound.label, speaker=sound.speaker)
    if isinstance(sound, str | os.PathLike):
        if require_path(sound).is_dir():
            raise InputError(
                f"{sound} is a folder, and not one clip. Its clips are "
                f"keras_seq.data.read_clips({os.fspath(sound)!r})."
            )
        with open_single_file(sound) as (name, stream):
            return decode_audio(stream, name)
    if isinstance(sound, bytes | bytearray):
        return decode_audio(io.BytesIO(sound), place)
    if _has_rate(sound):
        # SciPy and Gradio put the rate first.
        samples, own = sound[::-1] if isinstance(sound[0], Real) else sound
        return _from_array(samples, own, place)
    return _from_array(sound, DEFAULT_RATE if rate is None else rate, place)


def is_one_clip(value: Any) -> bool:
    """Whether this is one clip, as opposed to a list. A 2-D array is one clip's channels."""
    if isinstance(value, list | tuple):
        return _has_rate(value) or (len(value) > 0 and isinstance(value[0], Real))
    is_array = hasattr(value, "shape") and getattr(value, "dtype", None) != np.dtype(object)
    return is_array or isinstance(value, _WITH_OWN_RATE)


def lacks_rate(sound: Any) -> bool:
    return not isinstance(sound, _WITH_OWN_RATE) and not _has_rate(sound)


def is_audio(name: str) -> bool:
    return files.file_ending(name) in _ENDINGS


def check_rate(rate: Any, place: str) -> None:
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE or rate % 1:
        raise InputError(
            f"{place}: {rate!r:.40} cannot be the rate. Give a whole number of samples a second, "
            f"from {MIN_RATE:,} to {MAX_RATE:,}."
        )


def decode_audio(stream: IO[bytes], place: str, max_seconds: int = MAX_SECONDS) -> Clip:
    """The size is checked from the headers, before any sample is read."""
    import soundfile

    with report_read_errors(place):
        if not isinstance(stream, io.BytesIO | io.BufferedReader) or not stream.seekable():
            # libsndfile seeks, and an error of decompression inside its callbacks would be lost.
            stream = io.BytesIO(_read_bytes(stream, place))
        if not stream.read(1):
            raise InputError(f"{place} is empty. Record it again, or remove it.")
        integrity.check_chunks(stream, place)
    try:
        parts = _split_parts(stream, place)
        rate = _check_parts(parts, place, max_seconds)
        clips = [_mix_to_mono(_read_samples(part), rate, place) for part in parts]
    except soundfile.SoundFileError as error:
        cause = getattr(error, "error_string", str(error)).strip(" .")
        raise InputError(
            f"{place} cannot be read as audio ({cause}). Check that it is whole, and save it as "
            "WAV or FLAC."
        ) from error
    if len(clips) == 1:
        return clips[0]
    return Clip(np.concatenate([clip.samples for clip in clips]), rate, place=place)


class _Part(NamedTuple):
    """What libsndfile can read as one file. Ogg and MP3 files may be several, joined."""

    stream: IO[bytes]
    frames: int
    channels: int
    rate: int


def _split_parts(stream: IO[bytes], place: str) -> list[_Part]:
    import soundfile

    def open_part(data: bytes, max_frames: int = _UNKNOWN_FRAMES) -> _Part:
        with soundfile.SoundFile(buffer := io.BytesIO(data)) as file:
            return _Part(buffer, min(file.frames, max_frames), file.channels, file.samplerate)

    id3.skip_tag(stream)
    magic = stream.read(4)
    stream.seek(0)
    if magic == ogg.MAGIC:
        return [open_part(link) for link in ogg.split_links(_read_bytes(stream, place), place)]
    if not mp3.is_frame_header(magic):
        with soundfile.SoundFile(stream) as file:
            integrity.check_stated_length(file, stream, place)
            if not file.subtype.startswith("MPEG"):  # which a WAV may hold too
                return [_Part(stream, file.frames, file.channels, file.samplerate)]
        stream.seek(0)
    parts = mp3.split_parts(_read_bytes(stream, place), place)
    return [open_part(part.to_padded_bytes(), part.samples) for part in parts]


def _check_parts(parts: list[_Part], place: str, max_seconds: int) -> int:
    """Check the parts' length and rates, and return the rate."""
    if not parts:
        raise integrity.truncation_error(place, "it has no whole frame")
    if (frames := sum(part.frames for part in parts)) >= _UNKNOWN_FRAMES:
        raise InputError(f"{place} does not state its length. Encode it again, to a file.")
    if len(rates := sorted({part.rate for part in parts})) > 1:
        raise InputError(
            f"{place} joins recordings at {rates[0]:,} and {rates[-1]:,} samples a second. Split "
            "it, or save it as WAV or FLAC."
        )
    check_rate(rates[0], place)
    _check_size(frames, max(part.channels for part in parts), rates[0], place, max_seconds)
    return rates[0]


def _read_samples(part: _Part) -> np.ndarray:
    """The part's samples, as `[n, channels]`."""
    import soundfile

    part.stream.seek(0)
    with soundfile.SoundFile(part.stream) as file:
        # GSM and some other codings cannot seek, and are read only by a number of frames.
        channels: np.ndarray = file.read(part.frames, dtype="float32", always_2d=True)
    return channels


def _read_bytes(stream: IO[bytes], place: str) -> bytes:
    return b"".join(read_pieces(place, stream, 4 * MAX_VALUES, "Cut it."))


def _has_rate(sound: Any) -> bool:
    pair = isinstance(sound, list | tuple) and len(sound) == 2
    return pair and isinstance(sound[0], Real) != isinstance(sound[1], Real)


def _from_array(given: Any, rate: Any, place: str) -> Clip:
    check_rate(rate, place)
    try:
        values = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} is not an array of samples. {_FORM}") from error
    if values.dtype.kind not in "iuf" or values.ndim not in (1, 2):
        raise InputError(f"{place} is not an array of samples: it is {given!r:.60}. {_FORM}")
    if values.ndim == 1:
        values = values[:, None]
    elif values.shape[0] < values.shape[1]:  # channels first, as librosa and PyTorch have them
        values = values.T
    if values.shape[1] > _MAX_CHANNELS:
        raise InputError(
            f"{place} has the shape {list(np.shape(given))}, which is not samples by channels. "
            "Give waveforms, not features, and several clips as a list."
        )
    _check_size(len(values), values.shape[1], rate, place, MAX_SECONDS)
    return _mix_to_mono(_scale_pcm(values), int(rate), place)


def _scale_pcm(values: np.ndarray) -> np.ndarray:
    """Scale integers to -1..1, as PCM of their type's width."""
    if values.dtype.kind == "f" or not values.size:
        return values
    bits = 8 * values.dtype.itemsize
    if values.dtype.kind == "u":
        return values.astype(np.float64) / 2.0 ** (bits - 1) - 1
    if bits > 16:  # Python's lists, TFDS and TensorFlow keep 16-bit samples in wider types
        peak = max(-int(values.min()), int(values.max()))
        bits = 16 if peak <= 1 << 15 else 32 if peak <= 1 << 31 else 64
    return values / np.float32(2.0 ** (bits - 1))


def _check_size(frames: int, channels: int, rate: int, place: str, max_seconds: int) -> None:
    if frames > max_seconds * rate:
        raise TooLongError(
            f"{place} lasts {frames / rate:,.1f} seconds, which is past the limit of "
            f"{max_seconds}. Cut it into commands or sentences."
        )
    if frames * channels > MAX_VALUES:
        raise TooLongError(
            f"{place} is past the limit of {MAX_VALUES:,} samples in all channels. Cut it, or "
            "mix it to one channel."
        )


def _mix_to_mono(channels: np.ndarray, rate: int, place: str) -> Clip:
    """Check `[n, channels]` samples, and average the channels."""
    if not channels.size:
        raise InputError(f"{place} is empty: it has no samples. Record it again, or remove it.")
    if not max(-float(channels.min()), float(channels.max())) <= _MAX_AMPLITUDE:
        raise InputError(
            f"{place} has a sample that is not finite or is past {_MAX_AMPLITUDE:.0e}. Remove it."
        )
    channels = channels.astype(np.float32, copy=False)
    samples = channels[:, 0]
    if channels.shape[1] > 1:
        samples, power = channels.mean(axis=1), np.einsum("nc,nc->c", channels, channels)
        # Channels wired in opposite phase cancel in their mean.
        if samples @ samples < 0.1 * power.max() / channels.shape[1] ** 2:
            samples = channels[:, power.argmax()]
    return Clip(np.ascontiguousarray(samples), rate, place=place)
