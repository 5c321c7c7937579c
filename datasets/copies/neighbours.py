"""Finding bit strings that nearly agree, in time that grows as a sort does."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.copies.workers import cores
from shipbench.datasets.dataset import Flags, Ints

Words = NDArray[np.uint64]
LOW = np.uint64(2**32 - 1)
BLOCK = 65_536  # rows at a time, which stay in the processor's cache
TOGETHER = 2  # tables that are sorted at once; fixed, since the pairs depend on it


class Effort(NamedTuple):
    """How hard to look."""

    bits: int  # in which two rows may differ
    tables: int
    window: int  # the next rows in a table that each is compared with
    partners: int  # two rows that both have so many are not paired, so that a crowd of look-alikes takes little memory


def pack(bits: Flags) -> Words:
    """[..., 128] bits -> [..., 2] words."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view("<u8")


def distance(ours: Words, theirs: Words) -> NDArray[np.uint8]:
    """[..., 2], [..., 2] -> [...]: how many bits differ."""
    first, second = np.bitwise_count(ours[..., 0] ^ theirs[..., 0]), np.bitwise_count(ours[..., 1] ^ theirs[..., 1])
    return np.asarray(first + second)


def near_pairs(codes: Words, effort: Effort) -> NDArray[np.uint32]:
    """[N, 2] -> [P, 2] rows that nearly agree, the lower first and in order. Adjacent bits should be independent.

    Each table sorts the rows by another choice of their bits and compares each with the next few. So a crowd of
    look-alikes is chained together, and never compared pair by pair.
    """
    found, partners = np.empty(0, "<u8"), np.zeros(len(codes), np.uint8)
    for first in range(0, effort.tables, TOGETHER):
        search = partial(_search_table, codes, effort, partners < effort.partners, found)
        with ThreadPoolExecutor(cores()) as pool:
            new = np.concatenate([*(pool.map if len(codes) > BLOCK else map)(search, range(first, first + TOGETHER))])
        new.sort()
        new = np.concatenate([new[:1], new[1:][new[1:] != new[:-1]]])
        np.add.at(partners, new.view("<u4"), np.uint8(1))
        np.minimum(partners, effort.partners, out=partners)
        found = np.concatenate([found, new])
        found.sort(kind="stable")  # which merges two sorted runs
    return found.view("<u4").reshape(-1, 2)[:, ::-1]


def _search_table(codes: Words, effort: Effort, is_free: Flags, known: Words, table: int) -> Words:
    """The pairs that are not known yet, each in one word."""
    order, pairs = _order(codes, table), [np.empty(0, "<u8")]
    for start in range(0, len(codes), BLOCK):
        rows = order[start : start + BLOCK + effort.window]
        in_order = np.take(codes, rows, axis=0)
        for step in range(1, effort.window + 1):
            near = np.flatnonzero(distance(in_order[step:], in_order[:-step])[:BLOCK] <= effort.bits)
            ours, theirs = rows[near], rows[near + step]
            both = np.minimum(ours, theirs) << 32 | np.maximum(ours, theirs)
            pairs.append(both[is_free[ours] | is_free[theirs]].view("<u8"))
    del order
    found = np.concatenate(pairs)
    found.sort()
    return found[known.take(np.searchsorted(known, found), mode="clip") != found] if len(known) else found


def _order(codes: Words, table: int) -> Ints:
    """The rows, sorted by 32 bits: from one word or the other at each place, and from a place that the table sets."""
    mask, shift = np.frombuffer(hashlib.sha256(bytes([table])).digest(), "<u8")[0], np.uint64(table * 40 % 63 + 1)
    # The row's number in the low half breaks ties the same way in every sorting algorithm.
    keys = np.arange(len(codes), dtype=np.uint64)
    for start in range(0, len(keys), BLOCK):
        first, second = codes[start : start + BLOCK].T
        mixed = first & mask | second & ~mask
        keys[start : start + BLOCK] |= (mixed << shift | mixed >> np.uint64(64) - shift) & ~LOW
    keys.sort()
    keys &= LOW
    return keys.view(np.int64)
