from contextlib import ExitStack
from functools import cache

import pytest

from tests.serving.support import (
    MARKUP,
    Classifier,
    Listener,
    Recogniser,
    Translator,
    Writer,
    serving,
    vectors,
)

STAND_INS = {"handwriting": Recogniser, "charlm": Writer, "classify": Classifier, "glove": vectors}
STAND_INS |= {"speech": Listener, "translate": Translator}


@pytest.fixture(scope="session")
def served():
    """Gives a task's server, over a stand-in for its predictor."""
    with ExitStack() as servers:
        yield cache(lambda task: servers.enter_context(serving(task, STAND_INS[task](), MARKUP)))
