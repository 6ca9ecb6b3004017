"""The command that writes text with a character model."""

from pathlib import Path

from keras_seq.cli.runs import model_of
from keras_seq.tasks.loading import Device


def generate(
    run: Path,
    /,
    prime: str = "",
    length: int = 500,
    temperature: float = 0.8,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    samples: int = 1,
    device: Device = "auto",
) -> None:
    """Print the prime and a character model's continuation of it.

    Args:
        run: The run folder.
        prime: The text to go on from.
        length: How many characters to write.
        temperature: Below 1 is safer and above 1 wilder. 0 always takes the likeliest.
        top_k: Draw only from this many of the likeliest characters.
        top_p: Draw only from the likeliest characters that together pass this probability.
        seed: The same seed gives the same text.
        samples: How many continuations to print.
        device: Where the model runs. auto takes a GPU if there is one.
    """
    texts = model_of(run, device, "charlm").generate(
        prime, length, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, samples=samples
    )
    print(*(prime + text for text in texts), sep="\n-----\n")
