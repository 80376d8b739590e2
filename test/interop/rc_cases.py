# SPDX-License-Identifier: BSD-3-Clause
"""Connections and every RC operation: the software adapter against Linux. See peer/main.c."""

import re
from itertools import count

from lab import GUEST_IP, SOFT_IP, GuestJob, guest_eal, host_eal, in_guest, program, soft
from programs import finish, read_until, run, started

# By IP version. The client hangs up last, since only the server stays to repeat an answer.
OPERATIONS = [(4, "hangup"), (6, "operations")]
OPERATIONS_SWAPPED = [(6, "hangup"), (4, "operations")]
MISHAPS = [(4, "unheard"), (6, "rejected"), (4, "trespass"), (6, "unready")]
Scenes = list[tuple[int, str]]

# Even ports, each used once: a killed server's may take a moment to be free.
ports = count(7100, 2)


def linux() -> list[str]:
    return [program("LINUX_PEER")]


def verbs() -> list[str]:
    return [program("RDMADEV_PEER"), *guest_eal(), "--", "verbs,name=rxe0"]


def software(*arguments: str) -> list[str]:
    return [program("RDMADEV_PEER"), *host_eal(), "--", soft(*arguments)]


def roles(scenes: Scenes, server_ip: dict[int, str]) -> tuple[list[str], list[str]]:
    """The server's arguments and the client's."""
    port = str(next(ports))
    heard = sum(scene != "unheard" for _, scene in scenes)
    return ([port, "serve", str(heard)],
            [port, *(word for version, scene in scenes for word in (server_ip[version], scene))])


def check(scenes: Scenes, server: str, client: str) -> dict[str, int]:
    """Returns the software adapter's counters."""
    wanted = sum(scene in ("operations", "hangup", "unconfirmed") for _, scene in scenes)
    for output in server, client:
        assert output.count("checked 231 operations") == wanted, output
    counters = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", server + client)}
    assert not any(value for name, value in counters.items() if "drop" in name), counters
    return counters


def guest_serves(server: list[str], client: list[str], scenes: Scenes) -> dict[str, int]:
    serving, visiting = roles(scenes, GUEST_IP)
    with GuestJob(server + serving) as job:
        job.wait_for("listening")
        with started(client + visiting) as process:
            try:
                job.wait_for("served")
            except AssertionError as error:
                process.kill()
                raise AssertionError(f"the client printed:\n{process.communicate()[1]}") from error
            return check(scenes, job.output, finish(process)[1])


def host_serves(server: list[str], client: list[str], scenes: Scenes) -> dict[str, int]:
    serving, visiting = roles(scenes, SOFT_IP)
    with started(server + serving) as process:
        read_until(process, "listening")
        output = in_guest(client + visiting)
        return check(scenes, read_until(process, "served"), output)


def assert_recovered(counters: dict[str, int]) -> None:
    assert counters["injected_losses"] > 20 and counters["resent_packets"] > 0, counters


def test_rc_from_soft_to_linux() -> None:
    assert guest_serves(linux(), software(), MISHAPS + OPERATIONS)["retry_rnr"] > 0


def test_rc_from_linux_to_soft() -> None:
    scenes = [*MISHAPS, (4, "unconfirmed"), *OPERATIONS_SWAPPED]
    assert host_serves(software("cqe=mlx4"), linux(), scenes)["tx_rnr_naks"] > 0


def test_rc_from_soft_to_linux_at_2_percent_loss() -> None:
    assert_recovered(guest_serves(linux(), software("loss=2,cqe=ocrdma"), OPERATIONS_SWAPPED))


def test_rc_from_linux_to_soft_at_2_percent_loss() -> None:
    assert_recovered(host_serves(software("loss=2"), linux(), OPERATIONS))


def test_rc_from_a_restarted_soft_to_linux() -> None:
    """Linux rejects the second request as stale, and ends the first connection."""
    serving, (port, *visits) = roles([(4, "vanish"), (4, "unready")], GUEST_IP)
    with GuestJob(linux() + serving) as job:
        job.wait_for("listening")
        run([*software(), port, *visits[:2]])
        run([*software(), port, *visits[2:]])
        job.wait_for("served")


def test_rc_from_verbs_to_soft() -> None:
    host_serves(software("cqe=tavor"), verbs(), MISHAPS + OPERATIONS)


def test_rc_from_soft_to_verbs() -> None:
    guest_serves(verbs(), software("cqe=arbel"), MISHAPS + OPERATIONS_SWAPPED)


def test_rc_from_linux_to_verbs_without_the_rtu() -> None:
    scenes = [(4, "unconfirmed")]
    serving, visiting = roles(scenes, GUEST_IP)
    with GuestJob(verbs() + serving) as job:
        job.wait_for("listening")
        output = in_guest(linux() + visiting)
        job.wait_for("served")
    check(scenes, job.output, output)
