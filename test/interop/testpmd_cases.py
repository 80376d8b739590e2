# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-testpmd on Linux Soft-RoCE, with itself on the software adapter as its peer."""

import os
import re
from tempfile import NamedTemporaryFile

from lab import GUEST_IP, GuestJob, guest_eal, host_eal, soft
from programs import run

TESTPMD = os.environ["RDMADEV_TESTPMD"]
MESSAGES = 40
OPTIONS = ["--txd", "8", "--txpkts", "3000", "--timeout", "60"]


def sent_and_received(output: str) -> list[tuple[int, int]]:
    return [(int(sent), int(received)) for received, sent in
            re.findall(r"RX-messages: (\d+) .*\n +TX-messages: (\d+) .*\n +Errors: +0 ", output)]


def test_testpmd_on_rxe_echoes_for_testpmd_on_the_software_adapter() -> None:
    listener = [TESTPMD, *guest_eal(), "--", *OPTIONS, "--dev", "rxe0", "--listen", GUEST_IP[4],
                "--forward-mode", "echo", "--auto-start", "--count", str(MESSAGES + 1)]
    with GuestJob(listener) as server, NamedTemporaryFile("w") as script:
        for mode in "write", "read", "echo":
            print(f"set fwd {mode}\nstart tx_first\nwait\nstop", file=script, flush=True)
        server.wait_for("forwarding")
        output = run([TESTPMD, *host_eal(), "--", *OPTIONS, "--dev", soft(), "--connect",
                      GUEST_IP[4], "--count", str(MESSAGES), "--cmdline-file", script.name])[0]
        assert sent_and_received(output) == [(MESSAGES, 0), (MESSAGES, 0), (MESSAGES, MESSAGES)]
        # Its count is one more, so that it is the end of the connection that ends it.
        assert sent_and_received(server.finish()) == [(MESSAGES, MESSAGES)]
