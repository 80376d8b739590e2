# SPDX-License-Identifier: BSD-3-Clause
"""What the other cases take for granted, so that a fault of the guest is not taken for ours."""

from lab import GUEST_IP, GuestJob, in_guest, wait_for_rdma_listener


def test_linux_connects_to_itself() -> None:
    with GuestJob("rping -s -p 7000 -C 1 -V") as server:
        wait_for_rdma_listener(7000)
        assert "rdma-ping-0" in in_guest(f"rping -c -a {GUEST_IP[4]} -p 7000 -C 1 -Vv")
        server.finish()
