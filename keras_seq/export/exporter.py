"""The base class of a task's exporter. Importing it loads no TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from keras_seq.export.examples import MAX_RUN_EXAMPLES, sample_evenly
from keras_seq.runs.folder import RunFolder

if TYPE_CHECKING:
    from keras_seq.export.checking import Pair, SignatureCaller
    from keras_seq.export.signatures import LiteRTSpec, OnnxSpec, Signature

CHECK_FILE = "assets.extra/check.json"  # the SavedModel format reserves this folder for such files
Predictor = TypeVar("Predictor")


class Exporter(ABC, Generic[Predictor]):
    """The signatures of a task's exports, and how each is compared with the predictor."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.model = predictor.keras_model  # type: ignore[attr-defined]
        self.examples: list[Any] = []  # the inputs on which exports are compared with the model
        self.has_real_examples = True

    @abstractmethod
    def signatures(self) -> Mapping[str, "Signature"]:
        """The SavedModel's signatures, the default first."""

    @abstractmethod
    def compare(self, call: "SignatureCaller") -> Iterable["Pair"]:
        """Run each signature on `examples` through `call`, and pair it with the model's answer."""

    @abstractmethod
    def make_up_examples(self, folder: RunFolder) -> list[Any]:
        """Synthetic examples, for an export without data."""

    def select_examples(self, data: Any, count: int) -> list[Any]:
        """Up to `count` examples of the data, shortened so that the check is quick."""
        return sample_evenly(data, count)

    def read(self, source: Any, encoding: str) -> Any:
        """Read the data that a user has given to compare on."""
        return self.predictor.read(source, encoding=encoding)  # type: ignore[attr-defined]

    def use_examples(self, data: Any, folder: RunFolder) -> None:
        """Compare on a few examples of a run's `data`, or on made-up ones if that has none."""
        self.examples = [] if data is None else self.select_examples(data, MAX_RUN_EXAMPLES)
        if not self.examples:
            self.examples, self.has_real_examples = self.make_up_examples(folder), False

    def litert_spec(self) -> "LiteRTSpec":
        """Needed if the task's `export_formats` has "litert"."""
        raise NotImplementedError

    def onnx_spec(self) -> "OnnxSpec":
        """Needed if the task's `export_formats` has "onnx"."""
        raise NotImplementedError
