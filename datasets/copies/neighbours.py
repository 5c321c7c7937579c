"""Finding bit strings that nearly agree, in time that grows as a sort does."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Flags, Ints

Words = NDArray[np.uint64]
KEY_BITS = 32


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
        # The row's number in the low half breaks ties the same way in every sorting algorithm.
        keys = _keys(octets, table).astype(np.uint64) << np.uint64(32) | np.arange(count, dtype=np.uint64)
        order = (np.sort(keys) & np.uint64(0xFFFFFFFF)).astype(np.int64)
        in_order, pairs = np.take(codes, order, axis=0), [found]
        for step in range(1, min(window + 1, count)):
            near = np.flatnonzero(distance(in_order[step:], in_order[:-step]) <= limit)
            ours, theirs = order[near], order[near + step]
            pairs.append(np.minimum(ours, theirs) * count + np.maximum(ours, theirs))
        merged = np.sort(np.concatenate(pairs))
        found = merged[np.diff(merged, prepend=-1) > 0]
    return np.column_stack(np.divmod(found, max(count, 1)))


def _keys(octets: NDArray[np.uint8], table: int) -> NDArray[np.uint32]:
    chosen = sorted(range(8 * len(octets)), key=lambda bit: hashlib.sha256(f"{table} {bit}".encode()).digest())
    keys = np.zeros(octets.shape[1], np.uint32)
    for bit in chosen[:KEY_BITS]:
        keys <<= 1
        keys |= octets[bit // 8] >> bit % 8 & 1
    return keys
