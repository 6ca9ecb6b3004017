"""The tags that a model chooses from. Spans are BIO inside it, whichever scheme the data has."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from keras_seq.data.tagged.schemes import (
    OUTSIDE,
    Scheme,
    Span,
    are_span_tags,
    convert_tags,
    detect_scheme,
    write_tags,
)
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.errors import InputError


class TagSet(NamedTuple):
    """Index 0 is a sentence's boundary. With spans, O is 1, and then each label has B and I."""

    tags: list[str]  # from index 1
    scheme: Scheme

    @property
    def has_spans(self) -> bool:
        return self.scheme != "plain"

    @property
    def labels(self) -> list[str]:
        """The types of span, or the plain tags."""
        return [tag[2:] for tag in self.tags[1::2]] if self.has_spans else list(self.tags)

    def extend(self, sentences: Iterable[Sequence[str]]) -> "TagSet":
        """With the new tags of these sentences after the old ones."""
        found = sorted({tag for tags in sentences for tag in tags})
        if self.has_spans:
            labels = sorted(tag[2:] for tag in found if tag != OUTSIDE)
            found = [OUTSIDE, *(y for x in labels for y in write_tags([Span(x, 0, 2)], 2, "bio"))]
        return self._replace(tags=list(dict.fromkeys([*self.tags, *found])))

    def check(self, sentences: Sequence[Sentence], given: Scheme | None) -> None:
        """Refuse tags that cannot be compared with these. `given` is the option `scheme`."""
        if self.has_spans and detect_scheme(sentences, given) == "plain":
            for sentence in (x for x in sentences if not are_span_tags(x.tags)):
                raise InputError(
                    f"{sentence.place}: the model's tags mark spans, and these do not: "
                    f"{sentence.tags!r:.80}. Set tag_column, or train a new model on these tags."
                )

    def to_bio(self, tags: Sequence[str]) -> list[str]:
        """As the model has them. Plain tags stay as they are."""
        return convert_tags(tags, "bio" if self.has_spans else "plain")

    def encode(self, sentences: Iterable[Sequence[str]]) -> list[np.ndarray]:
        """Each tag's index, or -1 for one that the set lacks."""
        indices = {tag: index for index, tag in enumerate(self.tags, 1)}
        converted = map(self.to_bio, sentences)
        return [np.array([indices.get(tag, -1) for tag in tags], np.int32) for tags in converted]

    def find_allowed_transitions(self) -> np.ndarray:
        """[1 + tags, 1 + tags], true where the column's tag may follow the row's."""
        label, is_inside = np.divmod(np.arange(1 + len(self.tags)), 2)
        return (label[:, None] == label) | (is_inside * label * self.has_spans == 0)
