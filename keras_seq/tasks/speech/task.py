"""The `speech` task."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from keras_seq.data.audio import AudioReading, Clip, stream_clips
from keras_seq.data.audio.clip import decode_audio
from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.predictions import PredictionSource, in_chunks
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.recognition.data import RecognitionSplits
from keras_seq.tasks.recognition.task import RecognitionTask
from keras_seq.tasks.speech.data import ClipReader
from keras_seq.tasks.speech.options import Options

_CLIPS_AT_ONCE, _SAMPLES_AT_ONCE = 256, 1 << 24


class Speech(RecognitionTask[Options]):
    name = "speech"
    options = Options
    reader = ClipReader()
    data_flag = Flag(
        str, "DATA", "A folder or an archive of audio, a table of paths and texts, or tfds:NAME."
    )
    predict_flags = ("files", "path_column", "header", "sheet")
    evaluate_flags = (*predict_flags, "name_pattern", "label_column", "speaker_column")

    def plan(self, data: RecognitionSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.speech.plan import SpeechPlanner

        return SpeechPlanner(data, options, setup).make_plan()

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.speech.predictor import SpeechRecogniser

        return SpeechRecogniser(model, options)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.speech.export import SpeechExporter

        return SpeechExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.speech.view import SpeechView

        return SpeechView(predictor)

    def read_chunks(
        self, predictor: Any, source: PredictionSource, **flags: Any
    ) -> Iterator[list[Clip]]:
        if source.paths:
            clips = stream_clips(list(source.paths), AudioReading(**flags))
        elif sys.stdin.buffer.isatty():
            raise InputError(
                "Give a file or a folder of audio, or pipe one file to standard input."
            )
        else:
            clips = iter([decode_audio(sys.stdin.buffer, "standard input")])
        return in_chunks(clips, _CLIPS_AT_ONCE, _SAMPLES_AT_ONCE, lambda clip: len(clip.samples))
