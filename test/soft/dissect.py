#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Have tshark and scapy judge the adapter's own capture of its frames. usage: dissect.py RECORD"""

import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CNP = 0x81
OPCODES = {*range(0x15), 0x16, 0x17, *range(0x20, 0x2C), 0x64, 0x65, CNP}
DSCP = 26
LINKS = {
    "IPv4": ("ip=192.0.2.1", "ip=192.0.2.2", ""),
    "IPv4 on a VLAN": ("ip=192.0.2.1,vlan=7", "ip=192.0.2.2,vlan=7", "7"),
    "IPv6": ("ip6=2001:db8::1", "ip6=2001:db8::2", ""),
}
FIELDS = ["infiniband.bth.opcode", "vlan.id", "ip.dsfield.dscp", "ipv6.tclass.dscp",
          "arp.opcode", "icmpv6.type", "_ws.expert.message", "_ws.malformed"]
# RoCE has no UDP checksum on IPv6 either.
HARMLESS = {"", "Illegal checksum value (0)"}


def record(program: str, path: Path, near: str, far: str) -> int:
    marks = f",dscp={DSCP},ecn=1"
    output = subprocess.check_output([program, str(path), near + marks, far + marks], text=True)
    return int(re.findall(r"frames: (\d+)", output)[0])


def tshark_objections(path: Path, frames: int, vlan: str) -> list[str]:
    # Its guesses at what a send carries are off, because the payloads are only a pattern.
    command = ["tshark", "-r", str(path), "-o", "ip.check_checksum:TRUE", "-T", "fields"]
    for guess in ("rpcordma", "smb_direct", "iser", "nvme-rdma", "smc", "lnet",
                  "infiniband.eoib"):
        command += ["--disable-protocol", guess]
    for field in FIELDS:
        command += ["-e", field]
    output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    rows = [line.split("\t") for line in output.splitlines()]
    objections = [] if len(rows) == frames else [f"{len(rows)} frames, not {frames}"]
    for number, row in enumerate(rows, 1):
        opcode, tag, dscp4, dscp6, arp, icmp6, expert, malformed = row
        sound = dscp4 + dscp6 == str(DSCP) if opcode else bool(arp or icmp6)
        if not sound or tag != vlan or malformed or expert not in HARMLESS:
            objections.append(f"frame {number}: {row}")
    if missing := OPCODES ^ {int(row[0]) for row in rows if row[0]}:
        objections.append(f"the opcodes differ in {sorted(missing)}")
    return objections


def scapy_objections(path: Path) -> list[str]:
    from scapy.contrib.roce import BTH
    from scapy.utils import rdpcap

    packets = [frame for frame in rdpcap(str(path)) if BTH in frame]
    objections = [f"wrong ICRC: {frame.summary()}" for frame in packets
                  if frame[BTH].compute_icrc(b"") != frame.original[-4:]]
    if {frame[BTH].opcode for frame in packets} != OPCODES:
        objections.append("it did not find every opcode")
    if {frame[BTH].padcount for frame in packets} != {0, 1, 2, 3}:
        objections.append("it did not find every amount of padding")
    return objections


def main() -> int:
    if shutil.which("tshark") is None or importlib.util.find_spec("scapy") is None:
        print("1..0 # SKIP tshark or scapy is not installed")
        return 0
    results: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for index, (link, (near, far, vlan)) in enumerate(LINKS.items()):
            path = Path(folder) / f"{index}.pcapng"
            frames = record(sys.argv[1], path, near, far)
            results[f"tshark reads every frame over {link}"] = tshark_objections(path, frames, vlan)
            # scapy has no ICRC for IPv6.
            if link != "IPv6":
                results[f"scapy agrees with every ICRC over {link}"] = scapy_objections(path)
    print(f"1..{len(results)}")
    for number, (name, objections) in enumerate(results.items(), 1):
        print(f"{'not ok' if objections else 'ok'} {number} - {name}")
        for objection in objections[:10]:
            print(f"# {objection}")
    return 1 if any(results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
