"""What the benchmarks share: interleaved timing, Markdown tables and a note of the machine."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


def interleaved(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each contender, timed in turns so that drift hits all alike.

    Each turn is an untimed call and then timed ones for at least 0.1 s. The untimed call lets the
    previous contender's threads stop spinning, and warms the caches as a training loop would.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            run()
            end = time.perf_counter() + 0.1
            while (start := time.perf_counter()) < end:
                run()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    installed = filter(find_spec, ("tensorflow", "keras", "torch"))
    libraries = ", ".join(f"{name} {version(name)}" for name in installed)
    vectors = [x for x in ("avx2", "avx512f", "avx512_bf16") if any(x in line for line in lines)]
    processor = " ".join([names[0] if names else platform.processor(), *vectors])
    return f"{os.cpu_count()} cores of {processor}; {libraries}"
