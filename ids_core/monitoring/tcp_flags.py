"""Convert each exporter's connection state or flag columns to the TCP flags that the two ends of a record sent."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa

from ids_core.datasets import MIN_PACKET_BYTES
from ids_core.io import factorize_column, find_column, parse_number, to_float_array
from ids_core.utils import BoolArray, FloatArray, IntArray

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
TCP_FLAGS = FIN | SYN | RST | PSH | ACK
SENT = 128
"""This bit, which is no TCP flag, says that the end sent a packet of any protocol."""
RESET_SIZE = 64
"""This bit says that the number and the size of the end's packets are those of resets."""

_IPV6_RESET_BYTES = 60
"""This is the size of an IPv6 header and a TCP header without options."""
_MAX_SYN_COUNT = 7
"""Linux sends a SYN this many times, which is more than other systems do."""
_FLAGS_BY_LETTER = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK}
_FLAGS_BY_ZEEK_LETTER = {"S": SYN, "H": SYN | ACK, "A": ACK, "D": PSH | ACK, "F": FIN, "R": RST, "I": FIN | RST}
_HISTORIES_BY_ZEEK_STATE = {
    **dict.fromkeys(["S1", "S2", "S3", "SF", "RSTO", "RSTR"], "ShA"),
    "S0": "S", "REJ": "Sr", "RSTOS0": "SR", "SH": "SF", "RSTRH": "hr", "SHR": "hf", "OTH": "A",
}  # fmt: skip
_FlagPair = tuple[int, int]


def _parse_flags(text: str) -> int:
    """Return the flags in a number, or in letters such as nfdump's `...AP.S.`."""
    if (number := parse_number(text)) is not None:
        return int(number) & TCP_FLAGS if 0 <= number < 1 << 16 else 0
    return reduce(or_, (_FLAGS_BY_LETTER.get(letter, 0) for letter in text), 0)


def _parse_hexadecimal_flags(text: str) -> int:
    return _parse_flags(f"0x{text}") if re.fullmatch("[0-9a-fA-F]+", text) else 0


def _parse_zeek_history(history: str) -> _FlagPair:
    history = history.removeprefix("(empty)")
    forward, backward = (
        reduce(or_, (SENT | flags for letter, flags in _FLAGS_BY_ZEEK_LETTER.items() if letter in text), 0)
        for text in (history, history.swapcase())
    )
    return forward, backward


def _parse_argus_state(state: str) -> _FlagPair:
    """Parse the flags of `ra -Z b`, the transitions of `ra -z`, or the default's name of the last state."""
    if "_" in state:
        forward, _, backward = state.partition("_")
        return _parse_flags(forward), _parse_flags(backward)
    if state == "ACC" or state.startswith("sS"):
        return SYN, SYN | ACK
    return (SYN, 0) if state in ("REQ", "s", "sR") else (0, 0)


_PARSERS: dict[str, dict[str, Callable[[str], _FlagPair]]] = {
    "Zeek": {
        "history": _parse_zeek_history,
        "conn_state": lambda state: _parse_zeek_history(_HISTORIES_BY_ZEEK_STATE.get(state, "")),
    },
    "Suricata": {
        "tcp.tcp_flags_ts": lambda text: (_parse_hexadecimal_flags(text), 0),
        "tcp.tcp_flags_tc": lambda text: (0, _parse_hexadecimal_flags(text)),
        "tcp.tcp_flags": lambda text: (_parse_hexadecimal_flags(text), 0),
    },
    "Argus": {"State": _parse_argus_state},
    "nfdump": dict.fromkeys(["flg", "flags", "tcp_flags"], lambda text: (_parse_flags(text), 0)),
    "nProbe": {
        "CLIENT_TCP_FLAGS": lambda text: (_parse_flags(text), 0),
        "SERVER_TCP_FLAGS": lambda text: (0, _parse_flags(text)),
        "TCP_FLAGS": lambda text: (_parse_flags(text), 0),
    },
    "AWS VPC": {"tcp-flags": lambda text: (_parse_flags(text), 0)},
}
"""A column is used in the rows for which the earlier columns give no forward flags, or if it gives backward flags."""
_NFSTREAM_FLAGS = {"fin": FIN, "syn": SYN, "rst": RST, "psh": PSH, "ack": ACK}
_COUNT_COLUMNS = {
    "CICFlowMeter": [f"{flag} Flag Count" for flag in ("SYN", "RST", "PSH", "ACK")],
    "NFStream": [f"{side}_{flag}_packets" for side in ("src2dst", "dst2src") for flag in _NFSTREAM_FLAGS],
}


def find_flag_columns(exporter: str, columns: Sequence[str]) -> dict[str, str]:
    """Return the spelling in `columns` of each flag column of `exporter` that is among them."""
    names = _PARSERS.get(exporter) or _COUNT_COLUMNS.get(exporter, [])
    return {name: column for name in names if (column := find_column(name, columns))}


def read_flags(exporter: str, rows: pa.Table, flag_columns: dict[str, str]) -> tuple[IntArray, IntArray]:
    """Return the flags that the source and the destination of each of `rows` sent, which are 0 where unknown."""
    forward, backward = np.zeros((2, len(rows)), np.uint8)
    if exporter not in _COUNT_COLUMNS:
        for name, column in flag_columns.items():
            codes, texts = factorize_column(rows[column])
            flags = np.array(list(map(_PARSERS[exporter][name], texts)), np.uint8).reshape(-1, 2)[codes]
            is_used = (forward == 0) | (flags[:, 0] == 0)
            forward |= flags[:, 0] * is_used
            backward |= flags[:, 1] * is_used
    elif len(flag_columns) == len(_COUNT_COLUMNS[exporter]):
        counts = np.array([to_float_array(rows[column]) for column in flag_columns.values()])
        if exporter == "NFStream":
            bits = np.array(list(_NFSTREAM_FLAGS.values()), np.uint8)
            forward, backward = (bits @ (half > 0) for half in np.split(counts, 2))
        else:
            syn, rst, psh, ack = counts
            forward[ack > 0] = ACK
            forward[_find_cicflowmeter_openings(syn >= 1, syn >= 2, rst > 0, psh > 0, ack > 0)] = SYN
    return forward, backward


def flag_reset_sizes(
    packets: FloatArray, backward_packets: FloatArray, backward_bytes: FloatArray, is_ipv6: BoolArray
) -> IntArray:
    """Return `RESET_SIZE` or 0 for the destination of each flow, which has `packets` in both directions."""
    # A reset has no options, and answers each packet. A server that accepts receives more packets than it sends.
    reset_bytes = np.where(is_ipv6, _IPV6_RESET_BYTES, MIN_PACKET_BYTES)
    is_minimal = (backward_bytes <= reset_bytes * backward_packets) & (2 * backward_packets >= packets)
    return np.uint8(RESET_SIZE) * (is_minimal & (backward_packets <= _MAX_SYN_COUNT))


def _find_cicflowmeter_openings(
    has_syn: BoolArray, has_two_syns: BoolArray, has_rst: BoolArray, has_psh: BoolArray, has_ack: BoolArray
) -> BoolArray:
    """Return the mask of the flows that begin with a SYN, by a rule that holds for every build of the meter.

    The early build gives only the first packet's flags, with SYN and PSH under each other's name. Later builds count
    the packets of both directions.
    """
    return np.where(has_ack, has_two_syns | (has_syn & has_rst), has_syn | has_psh)
