"""A speech recogniser's routes under `keras-seq serve`."""

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile
from pydantic import BaseModel, Field

from keras_seq.data.audio.clip import decoded
from keras_seq.errors import InputError
from keras_seq.tasks.recognition.routes import MostReadings, Readings

if TYPE_CHECKING:
    from keras_seq.tasks.speech.predictor import Listener

MOST_SECONDS = 100  # of 16 bits at 16 kHz, this fits a request's body


class Sound(BaseModel, strict=True, extra="forbid"):
    audio: str = Field(
        description="A WAV or FLAC file in base64, at any rate and with any channels, of at most "
        f"{MOST_SECONDS} seconds."
    )
    n: MostReadings = 5


class View:
    def __init__(self, predictor: "Listener") -> None:
        self._predictor = predictor
        self.facts = {
            "mode": predictor.mode,
            "labels": list(predictor.labels),
            "sample_rate": predictor.sample_rate,
            "most_seconds": MOST_SECONDS,
        }

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        tone = io.BytesIO()
        soundfile.write(tone, 0.3 * np.sin(0.3 * np.arange(400)), 8000, format="FLAC")
        return {self.read: Sound(audio=base64.b64encode(tone.getvalue()).decode(), n=3)}

    def read(self, sound: Sound) -> Readings:
        """The best readings of one clip."""
        try:  # the base64 command breaks its lines
            file = base64.b64decode("".join(sound.audio.split()), validate=True)
        except ValueError as error:
            raise InputError(f"audio is not base64: {error}. Encode the file's bytes.") from error
        clip = decoded(io.BytesIO(file), "The clip", MOST_SECONDS)
        return Readings.of(self._predictor.readings([clip], n=sound.n)[0])
