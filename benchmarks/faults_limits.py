"""How soon the readers refuse input past each limit, under caps on memory and CPU time."""

import sys
from pathlib import Path

from timing import machine, print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.faults.reader_limits import CASES, measured


def main() -> int:
    found = list(map(measured, CASES))
    rows = [(x["case"], x["refused"], f"{x['seconds']:.2f}", round(x["megabytes"])) for x in found]
    print_table(["Case", "Refused", "CPU seconds", "Peak memory, MB"], rows)
    faults = [x for x in found if not x["refused"]]
    for fault in faults:
        print(f"{fault['case']}: {fault['said']}")
    lowered = sum(bool(case.lowered) for case in CASES.values())
    print(f"{len(found) - len(faults)} of {len(found)} refused; {lowered} had their limit lowered.")
    for figure in ("seconds", "megabytes"):
        worst = max(found, key=lambda x: x[figure])
        print(f"Most {figure}: {worst[figure]:.1f}, for {worst['case']}.")
    return bool(faults)


if __name__ == "__main__":
    print(machine())
    sys.exit(main())
