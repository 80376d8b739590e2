# SPDX-License-Identifier: BSD-3-Clause
"""What rdmadev-daq listens to: a sender that builds its own RoCEv2 packets, as an FPGA would."""

import random
import socket
import struct
import zlib

ROCE_PORT = 4791
UC_WRITE_FIRST, UC_WRITE_MIDDLE, UC_WRITE_LAST_IMM, UC_WRITE_ONLY_IMM = 0x26, 0x27, 0x29, 0x2B
ICRC_BYTES = 4


def fields(line: str) -> dict[str, int]:
    """Reads a line of the receiver's: NAME NUMBER NAME NUMBER..."""
    words = line.split()
    return {name: int(number, 0) for name, number in zip(words[::2], words[1::2])}


def ipv4_udp(source: str, destination: str, port: int, payload: bytes) -> bytes:
    header = struct.pack("!BBHHHBB2x4s4s", 0x45, 0, 28 + len(payload), 1, 0x4000, 64,
                         socket.IPPROTO_UDP, *map(socket.inet_aton, (source, destination)))
    checksum = -sum(struct.unpack("!10H", header)) % 0xFFFF
    return (header[:10] + struct.pack("!H", checksum) + header[12:] +
            struct.pack("!HHH2x", 49152, port, 8 + len(payload)) + payload)


def sealed(packet: bytes) -> bytes:
    """Fills in the ICRC, which takes as ones whatever routers may change."""
    covered = bytearray(packet[:-ICRC_BYTES])
    # Type of service, time to live, the two checksums, and the BTH's congestion bits.
    for offset in 1, 8, 10, 11, 26, 27, 32:
        covered[offset] = 0xFF
    return packet[:-ICRC_BYTES] + struct.pack("<I", zlib.crc32(b"\xff" * 8 + covered))


def content(number: int, length: int) -> bytes:
    return random.Random(number).randbytes(length)


class Instrument:
    def __init__(self, source: str, destination: str, first_line: str) -> None:
        self.addresses = source, destination
        self.receiver = fields(first_line)
        self.psn = 0xFFFFF0

    def packet(self, opcode: int, headers: bytes, payload: bytes) -> bytes:
        pad = -len(payload) % 4
        bth = struct.pack("!BBHII", opcode, pad << 4, 0xFFFF, self.receiver["qp"], self.psn)
        self.psn = (self.psn + 1) & 0xFFFFFF
        return sealed(ipv4_udp(*self.addresses, ROCE_PORT,
                               bth + headers + payload + bytes(pad + ICRC_BYTES)))

    def frame(self, number: int, length: int) -> list[bytes]:
        """The IP packets of one frame."""
        to = self.receiver
        data = content(number, length)
        parts = [data[at:at + to["mtu"]] for at in range(0, length, to["mtu"])]
        reth = struct.pack("!QII", to["address"] + number % to["slots"] * to["slot_bytes"],
                           to["key"], length)
        immediate = struct.pack("!I", number)
        if len(parts) == 1:
            return [self.packet(UC_WRITE_ONLY_IMM, reth + immediate, data)]
        return [self.packet(UC_WRITE_FIRST, reth, parts[0]),
                *(self.packet(UC_WRITE_MIDDLE, b"", part) for part in parts[1:-1]),
                self.packet(UC_WRITE_LAST_IMM, immediate, parts[-1])]
