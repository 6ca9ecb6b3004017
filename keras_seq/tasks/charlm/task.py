"""The `charlm` task."""

from collections.abc import Mapping
from operator import methodcaller
from typing import Any, ClassVar

from keras_seq.tasks.base.flags import ANY_SOURCE
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.search_space import OneOf, Range
from keras_seq.tasks.base.task import LatencyProbe, Metric, Plan, Setup, Task
from keras_seq.tasks.charlm.data import CorpusSplits, read_splits
from keras_seq.tasks.charlm.options import Options


def generate(
    predictor: Any,
    /,
    prime: str = "",
    length: int = 500,
    temperature: float = 0.8,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    samples: int = 1,
) -> None:
    """Print the prime and a character model's continuation of it.

    Args:
        prime: The text to continue.
        length: How many characters to write.
        temperature: Below 1 is safer and above 1 wilder. 0 always takes the likeliest.
        top_k: Draw only from this many of the likeliest characters.
        top_p: Draw only from the likeliest characters that together pass this probability.
        seed: The same seed gives the same text.
        samples: How many continuations to print.
    """
    texts = predictor.generate(
        prime, length, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, samples=samples
    )
    print(*(prime + text for text in texts), sep="\n-----\n")


class CharLM(Task[Options, CorpusSplits]):
    name = "charlm"
    options = Options
    metrics = (Metric("bpc"), Metric("loss"))
    export_formats = ("savedmodel", "litert", "onnx")
    has_default_data = True
    data_flag = ANY_SOURCE._replace(help=f"{ANY_SOURCE.help} By default the Python reference.")
    evaluate_flags = ("strip_lines", "dynamic")
    commands: ClassVar = {"generate": generate}
    baseline_cell = "window"

    def read(self, source: Any, options: Options) -> CorpusSplits:
        return read_splits(source, options)

    def inspect(self, source: Any, options: Options) -> Inspection:
        data = self.read(source, options)
        counts = data.train.counts()
        facts = {"Characters": data.describe(), "Distinct": len(counts), "Most frequent": counts}
        lines = "".join(map(chr, data.train.read(0, 2000))).splitlines()
        return Inspection(facts, ["start of the training text"], [[x] for x in lines])

    def plan(self, data: CorpusSplits, options: Options, setup: Setup) -> Plan:
        from keras_seq.tasks.charlm.plan import make_plan

        return make_plan(data, options, setup)

    def predictor(self, model: Any, options: Mapping[str, Any]) -> Any:
        from keras_seq.tasks.charlm.predictor import LanguageModel

        return LanguageModel(model)

    def exporter(self, predictor: Any) -> Any:
        from keras_seq.tasks.charlm.export import LanguageModelExporter

        return LanguageModelExporter(predictor)

    def view(self, predictor: Any) -> Any:
        from keras_seq.tasks.charlm.view import LanguageModelView

        return LanguageModelView(predictor)

    def latency_probe(self, data: CorpusSplits) -> LatencyProbe:
        predict = methodcaller("generate", length=100, seed=0)
        return LatencyProbe("generating 100 characters", predict)

    def search_space(self, source: Any, options: Options) -> Mapping[str, Range]:
        return {"truncation": OneOf((32, 64, 128))}
