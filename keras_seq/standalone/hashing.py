"""TensorFlow's hash of strings, which is FarmHash's Fingerprint64, for many strings at once.

All arithmetic is on arrays of uint64, and wraps around.
"""

from collections.abc import Sequence

import numpy as np

BUCKETS = 2**63 - 1
_K0, _K1, _K2 = np.array([0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F], np.uint64)
_BLOCK = 64  # bytes
_SEED = 81


def hash_strings(strings: Sequence[str]) -> np.ndarray:
    """As `tf.strings.to_hash_bucket_fast(strings, BUCKETS)`."""
    encoded = list(map(str.encode, strings))
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    starts, joined = np.cumsum(lengths) - lengths, b"".join(encoded) + bytes(8)
    data = np.ndarray(len(joined) - 7, "<u8", joined, strides=(1,))  # the 8 bytes at each offset
    # Each range of lengths has its own function, and each number of blocks its own call.
    groups = np.searchsorted([0, 3, 7, 16, 32], lengths) + np.maximum(lengths - 1, 0) // _BLOCK
    functions = _hash_1_to_3, _hash_4_to_7, _hash_8_to_16, _hash_17_to_32, _hash_33_to_64
    hashes = np.full(len(encoded), _K2)  # that of an empty string
    for group in set(groups.tolist()) - {0}:
        function = functions[group - 1] if group <= len(functions) else _hash_blocks
        rows = np.flatnonzero(groups == group)
        hashes[rows] = function(data, starts[rows], starts[rows] + lengths[rows])
    return (hashes % np.uint64(BUCKETS)).astype(np.int64)


def _hash_1_to_3(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    first, middle, last = (data[x] & 0xFF for x in (start, (start + end) // 2, end - 1))
    y, z = first + (middle << 8), _measure(start, end) + (last << 2)
    return _shift_mix((y * _K2) ^ (z * _K0)) * _K2


def _hash_4_to_7(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    length = _measure(start, end)
    first, last = data[start] & 0xFFFFFFFF, data[end - 4] & 0xFFFFFFFF
    return _mix(length + (first << 3), last, _K2 + 2 * length)


def _hash_8_to_16(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    factor = _K2 + 2 * _measure(start, end)
    a, b = data[start] + _K2, data[end - 8]
    return _mix(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)


def _hash_17_to_32(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    factor = _K2 + 2 * _measure(start, end)
    a, b, c, d = data[start] * _K1, data[start + 8], data[end - 8] * factor, data[end - 16] * _K2
    return _mix(*_fold(a, b, c, d, _K2), factor)


def _hash_33_to_64(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    factor = _K2 + 2 * _measure(start, end)
    a, b, c, d = data[start] * _K2, data[start + 8], data[end - 8] * factor, data[end - 16] * _K2
    y, z = _fold(a, b, c, d, _K2)
    e, f = data[start + 16] * factor, data[start + 24]
    g, h = (y + data[end - 32]) * factor, (_mix(y, z, factor) + data[end - 24]) * factor
    return _mix(*_fold(e, f, g, h, a), factor)


def _hash_blocks(data: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For strings with the same number of blocks. The last block overlaps the one before it."""
    seed = np.full(len(start), _SEED, np.uint64)
    x, y = seed * _K2 + data[start], seed * _K1 + 113
    z = _shift_mix(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = np.zeros_like(seed)
    factor, weight = np.full_like(seed, _K1), 1
    for remaining in range((end[0] - start[0] - 1) // _BLOCK, -1, -1):
        block = data[np.minimum(start, end - _BLOCK) + np.arange(0, _BLOCK, 8)[:, None]]
        if not remaining:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            w0 = w0 + _measure(start, end - 1)
            v0 = v0 + w0
            w0 = w0 + v0
        x = (_rotate(x + y + v0 + block[1], 37) * factor) ^ (w1 * weight)
        y = _rotate(y + v1 + block[6], 42) * factor + v0 * weight + block[5]
        z = _rotate(z + w0, 33) * factor
        v0, v1 = _hash_half_block(block[:4], v1 * factor, x + w0)
        w0, w1 = _hash_half_block(block[4:], z + w1, y + block[2])
        x, z, start = z, x, start + _BLOCK
    return _mix(_mix(v0, w0, factor) + _shift_mix(y) * _K0 + z, _mix(v1, w1, factor) + x, factor)


def _hash_half_block(half: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    first = a + half[0]
    total = first + half[1] + half[2]
    return total + half[3], _rotate(b + first + half[3], 21) + _rotate(total, 44) + first


def _fold(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, seed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return _rotate(a + b, 43) + _rotate(c, 30) + d, a + _rotate(b + seed, 18) + c


def _mix(u: np.ndarray, v: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return _shift_mix((v ^ _shift_mix((u ^ v) * factor)) * factor) * factor


def _shift_mix(x: np.ndarray) -> np.ndarray:
    return x ^ (x >> 47)


def _rotate(x: np.ndarray, bits: int) -> np.ndarray:
    return (x >> bits) | (x << (64 - bits))


def _measure(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (end - start).astype(np.uint64)
