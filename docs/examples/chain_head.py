"""Prints the head of a journal or register, using only ledger/FORMAT.md and Python itself."""

import hashlib
import struct
import sys
from pathlib import Path


def chain_head(data: bytes) -> tuple[int, str]:
    if data[:12] not in (b"QUITTRUN\x01\0\0\0", b"QUITTREG\x01\0\0\0"):
        sys.exit("not a Quittance chain in format 1")
    link, count, offset = hashlib.sha256(data[:44]).digest(), 0, 44
    while offset < len(data):
        word, check = struct.unpack_from("<II", data, offset)
        start = offset + 8
        end = start + (word & 0x7FFFFFFF)
        link = hashlib.sha256(link + data[start:end]).digest()
        if check != ~(word * 0x9E3779B1) & 0xFFFFFFFF or link != data[end : end + 32]:
            sys.exit(f"event {count + 1} at byte {offset} is damaged")
        count, offset = count + 1, end + 32
    return count, link.hex()


if __name__ == "__main__":
    print(*chain_head(Path(sys.argv[1]).read_bytes()))
