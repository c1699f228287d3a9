"""Number the addresses of a log, giving all spellings of an address the same index."""

import re
import socket
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.utils import BoolArray, IntArray

_NONCANONICAL_PATTERN = r":|(^|\.)0\d"
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"
_GROUP_PATTERN = r"^(22[4-9]|23\d)\.\d+\.\d+\.\d+$|^\d+\.\d+\.\d+\.255$|^ff[\da-f]{2}:|(?i)^.[13579bdf](:\w\w){5}$"
"""The last alternative matches a MAC address whose group bit is set."""
_CHUNK_ADDRESS_COUNT = 1 << 16


def merge_addresses(dictionaries: list[pa.Array]) -> tuple[pa.Array, IntArray]:
    """Return the sorted canonical addresses, and the index among them of each entry of the chained `dictionaries`."""
    encoded = pa.chunked_array(dictionaries or [[]], pa.string()).dictionary_encode().combine_chunks()
    dictionaries.clear()
    spellings = encoded.dictionary
    chunks = [
        _canonicalize_addresses(spellings[start : start + _CHUNK_ADDRESS_COUNT])
        for start in range(0, len(spellings), _CHUNK_ADDRESS_COUNT)
    ]
    addresses = pa.chunked_array(chunks, pa.string()).combine_chunks()
    ranks = pc.rank(addresses, tiebreaker="dense").to_numpy().astype(np.int32) - 1
    representatives = np.zeros(ranks.max(initial=-1) + 1, np.int32)
    representatives[ranks] = np.arange(len(ranks))
    return addresses.take(representatives), ranks[encoded.indices.to_numpy()]


def find_group_addresses(addresses: pa.Array) -> BoolArray:
    """Return the mask of the multicast `addresses`, and of those that end in .255 and so may be for broadcast."""
    return np.asarray(pc.match_substring_regex(addresses, _GROUP_PATTERN), bool)


def _canonicalize_addresses(spellings: pa.Array) -> pa.Array:
    mask = pc.match_substring_regex(spellings, _NONCANONICAL_PATTERN)
    addresses = pa.array(map(_canonicalize_address, spellings.filter(mask).to_pylist()), pa.string())
    return pc.replace_with_mask(spellings, mask, addresses)


def _canonicalize_address(text: str) -> str:
    """Return an IP address in the notation of RFC 5952 or without leading zeros, and any other `text` unchanged."""
    with suppress(OSError, ValueError):
        packed = socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0])
        is_mapped = packed.startswith(_IPV4_MAPPED_PREFIX)
        return socket.inet_ntoa(packed[12:]) if is_mapped else socket.inet_ntop(socket.AF_INET6, packed)
    if re.fullmatch(r"(\d{1,3}\.){3}\d{1,3}", text):
        return ".".join(str(int(octet)) for octet in text.split("."))
    return text
