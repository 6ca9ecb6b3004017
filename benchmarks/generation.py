"""Characters a second from an LSTM of 256 units, beside the same model in a PyTorch loop."""

from collections.abc import Callable

import task_settings  # noqa: F401

# isort: split
import torch
from timing import interleaved, machine, print_table

import keras_seq.layers
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.predictor import LanguageModel

UNITS, EMBEDDING, LENGTH = 256, 64, 2000
CHARACTERS = "\n" + "".join(map(chr, range(32, 96)))


def ours() -> Callable[[], str]:
    model = CharacterModel(CHARACTERS, [keras_seq.cells.LSTMCell(UNITS)])
    model.build((None, None))
    predictor = LanguageModel(model)
    return lambda: predictor.generate(length=LENGTH)


def torch_loop(kind: type[torch.nn.Module]) -> Callable[[], str]:
    embedding = torch.nn.Embedding(len(CHARACTERS), EMBEDDING)
    recurrent, readout = kind(EMBEDDING, UNITS), torch.nn.Linear(UNITS, len(CHARACTERS))

    @torch.inference_mode()
    def generate() -> str:
        token, state, tokens = torch.zeros(1, dtype=torch.long), None, []
        for _ in range(LENGTH):
            result = recurrent(embedding(token), state)
            output, state = result[0], result[1] if kind is torch.nn.LSTM else result
            token = torch.multinomial(torch.softmax(readout(output) / 0.8, dim=-1), 1)[0]
            tokens.append(token)
        return "".join(CHARACTERS[index] for index in torch.cat(tokens).tolist())

    return generate


def main(rounds: int = 5) -> None:
    contenders = {
        "keras_seq": ours(),
        "PyTorch, a loop over nn.LSTM": torch_loop(torch.nn.LSTM),
        "PyTorch, a loop over nn.LSTMCell": torch_loop(torch.nn.LSTMCell),
    }
    seconds = interleaved(contenders, rounds)
    rows = [
        [name, f"{LENGTH / value:,.0f}", f"{value / seconds['keras_seq']:.1f}"]
        for name, value in seconds.items()
    ]
    print_table(["Generator", "Characters a second", "keras_seq's speed over it"], rows)


if __name__ == "__main__":
    print(machine())
    main()
