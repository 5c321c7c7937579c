"""Finding bit strings that nearly agree, in time that grows as a sort does."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Flags, Ints

Words = NDArray[np.uint64]
KEY_BITS = 32
BLOCK = 32_768  # rows at a time, which stay in the processor's cache


def pack(bits: Flags) -> Words:
    """[..., 64 W] bits -> [..., W] words."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view("<u8")


def distance(ours: Words, theirs: Words) -> NDArray[np.int16]:
    """[..., W], [..., W] -> [...]: how many bits differ."""
    counts = np.bitwise_count(ours ^ theirs).astype(np.int16)
    return np.asarray(sum(counts[..., word] for word in range(counts.shape[-1])))


def near_pairs(codes: Words, limit: int, tables: int, window: int) -> Ints:
    """[N, W] -> [P, 2] rows, the lower first, that differ in at most `limit` bits.

    Each table sorts the rows by another choice of their bits and compares each with the next `window` rows. So a crowd
    of look-alikes is chained together, and never compared pair by pair.
    """
    count = len(codes)
    octets = np.ascontiguousarray(codes.view(np.uint8).T)
    found = np.empty(0, np.int64)
    for table in range(tables):
        order, pairs = _order(octets, table), [found]
        for start in range(0, count, BLOCK):
            rows = order[start : start + BLOCK + window]
            in_order = np.take(codes, rows, axis=0)
            for step in range(1, min(window + 1, len(rows))):
                near = np.flatnonzero(distance(in_order[step:], in_order[:-step]) <= limit)
                ours, theirs = rows[near], rows[near + step]
                pairs.append(np.minimum(ours, theirs) * count + np.maximum(ours, theirs))
        found = np.concatenate(pairs)
        if table % 4 == 3 or table == tables - 1:  # most pairs turn up in many tables
            found.sort()
            found = found[np.diff(found, prepend=-1) > 0]
    return np.column_stack(np.divmod(found, max(count, 1)))


def _order(octets: NDArray[np.uint8], table: int) -> Ints:
    """[8 W, N] -> the rows, sorted by the bits that this table chooses."""
    chosen = sorted(range(8 * len(octets)), key=lambda bit: hashlib.sha256(f"{table} {bit}".encode()).digest())
    # The row's number in the low half breaks ties the same way in every sorting algorithm.
    keys = np.arange(octets.shape[1], dtype=np.uint64)
    for start in range(0, len(keys), BLOCK):
        high = np.zeros(len(keys[start : start + BLOCK]), np.uint32)
        for bit in chosen[:KEY_BITS]:
            high <<= 1
            high |= octets[bit // 8, start : start + BLOCK] >> bit % 8 & 1
        keys[start : start + BLOCK] |= high.astype(np.uint64) << np.uint64(KEY_BITS)
    keys.sort()
    keys &= np.uint64(2**KEY_BITS - 1)
    return keys.view(np.int64)
