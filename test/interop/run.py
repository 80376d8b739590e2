# SPDX-License-Identifier: BSD-3-Clause
"""Boots the guest once, and runs the test_* functions of every *_cases.py here. Prints TAP.

The cases find the programs that they test in the environment; see meson.build.
"""

import importlib
import signal
import sys

from lab import HERE, lab
from programs import Skip, run_tests


def main() -> None:
    cases = {}
    for path in sorted(HERE.glob("*_cases.py")):
        cases.update(vars(importlib.import_module(path.stem)))
    # So that the guest and the namespace are removed when meson's time limit strikes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    try:
        with lab():
            run_tests(cases)
    except Skip as reason:
        print(f"1..1\nok 1 - interop # SKIP {reason}")


if __name__ == "__main__":
    main()
