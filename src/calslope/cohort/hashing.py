"""Id hashes, implemented here so that a split is reproducible across library versions."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from calslope.common.arrays import FloatArray, IntArray

type Hashes = NDArray[np.uint64]
_BLOCK_SIZE = 32_768  # ids per block, so that their bytes fit in the CPU cache


def hash_ids(ids: pd.Series[Any]) -> Hashes:
    """Return the 64-bit FNV-1a hash of each of `ids`."""
    return _hash_fnv1a(_convert_to_arrow(ids))


def hash_to_uniform(ids: pd.Series[Any], seed: int) -> FloatArray:
    """Map each of `ids` to a number in [0, 1) that depends only on that id and `seed`."""
    # Strip leading zeros, which a spreadsheet drops when it saves a refreshed extract.
    hashed = _hash_fnv1a(pc.ascii_ltrim(_convert_to_arrow(ids), "0"))
    mixed = _mix_splitmix64(hashed ^ _mix_splitmix64(np.array([seed], np.uint64)))
    return (mixed >> np.uint64(11)) / 2.0**53


def _convert_to_arrow(ids: pd.Series[Any]) -> pa.Array:
    text = pa.chunked_array(pa.table({"id": ids})["id"]).cast(pa.large_string())
    return text.fill_null("").combine_chunks()


def _hash_fnv1a(text: pa.Array) -> Hashes:
    """Hash the UTF-8 bytes of each element of `text`."""
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    octets = np.frombuffer(content or b"", np.uint8)
    blocks = [
        _hash_fnv1a_block(octets, edges[start : start + _BLOCK_SIZE + 1])
        for start in range(0, len(text), _BLOCK_SIZE)
    ]
    return np.concatenate(blocks) if blocks else np.empty(0, np.uint64)


def _hash_fnv1a_block(octets: NDArray[np.uint8], edges: IntArray) -> Hashes:
    starts, lengths = edges[:-1], np.diff(edges)
    hashed = np.full(len(starts), 0xCBF29CE484222325, np.uint64)
    min_length = lengths.min()
    for position in range(lengths.max()):
        active = slice(None) if position < min_length else np.flatnonzero(lengths > position)
        hashed[active] = (hashed[active] ^ octets[starts[active] + position]) * np.uint64(0x100000001B3)
    return hashed


def _mix_splitmix64(state: Hashes) -> Hashes:
    """Mix `state`, because the FNV hashes of consecutive ids share their high bits."""
    z = state + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)), np.uint64)
