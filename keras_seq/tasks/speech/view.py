"""A speech recogniser's routes under `keras-seq serve`."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from pydantic import BaseModel, Field

from keras_seq.data.audio.clip import decode_audio
from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes
from keras_seq.tasks.recognition.view import MaxReadings, Readings, RecognitionView

MAX_SECONDS = 100  # at 16 bits and 16 kHz, this fits in a request


class Sound(BaseModel, strict=True, extra="forbid"):
    audio: str = Field(
        description="A WAV or FLAC file in base64, at any rate and with any channels, of at most "
        f"{MAX_SECONDS} seconds."
    )
    n: MaxReadings = 5


class SpeechView(RecognitionView):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        limits = {"sample_rate": self.predictor.sample_rate, "most_seconds": MAX_SECONDS}
        return super().facts() | limits

    def routes(self) -> Routes:
        tone = io.BytesIO()
        soundfile.write(tone, 0.3 * np.sin(0.3 * np.arange(400)), 8000, format="FLAC")
        return {self.read: Sound(audio=base64.b64encode(tone.getvalue()).decode(), n=3)}

    def read(self, sound: Sound) -> Readings:
        """The best readings of one clip."""
        try:  # the base64 command breaks its lines
            file = base64.b64decode("".join(sound.audio.split()), validate=True)
        except ValueError as error:
            raise InputError(f"audio is not base64: {error}. Encode the file's bytes.") from error
        clip = decode_audio(io.BytesIO(file), "The clip", MAX_SECONDS)
        return self.recognise(clip, sound.n)
