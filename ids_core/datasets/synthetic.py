"""Simulate a capture with the columns and classes of CIC-IDS2017, without using any real flow."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ids_core.exceptions import Note
from ids_core.io import CIC_FEATURES, Flows, load_flow_tables, open_arrow_table
from ids_core.utils import BoolArray, FloatArray

CICIDS2017_URL = "https://www.unb.ca/cic/datasets/ids-2017.html"
SIMULATED_DETECTOR_NOTE = Note(
    "simulated-detector",
    "Warning: the detector was trained on the simulated demo, so its verdicts say nothing reliable about real "
    "traffic. Train a detector on real labelled flows.",
)


class TrafficProfile(NamedTuple):
    """A profile holds the median values of one type of flow. Each pair is (forward, backward)."""

    label: str
    flow_count: int
    port: int
    packet_counts: tuple[float, float]
    payload_bytes: tuple[float, float]
    duration_seconds: float
    window_sizes: tuple[int, int]
    header_length: int
    log_std: float = 0.3


_WEB_PROFILE = TrafficProfile("BENIGN", 3000, 80, (5, 4), (70, 500), 1.5, (29200, 235), 32, 1.0)
TRAFFIC_PROFILES = (
    TrafficProfile("BENIGN", 4000, 53, (2, 2), (42, 110), 0.03, (-1, -1), 20, 0.5),
    TrafficProfile("BENIGN", 4200, 443, (11, 10), (90, 600), 3, (8192, 256), 20, 1.0),
    _WEB_PROFILE,
    TrafficProfile("DoS Hulk", 4800, 80, (7, 6), (52, 1900), 80, (29200, 235), 32),
    TrafficProfile("PortScan", 3600, 0, (1, 1), (1, 6), 0.00005, (1024, 0), 24),
    TrafficProfile("DDoS", 3000, 80, (4, 4), (7, 1900), 1.8, (8192, 229), 20),
    TrafficProfile("DoS GoldenEye", 1700, 80, (7, 4), (60, 1500), 11, (29200, 235), 32),
    TrafficProfile("FTP-Patator", 1400, 21, (9, 15), (11, 12), 9, (29200, 227), 32),
    TrafficProfile("SSH-Patator", 1100, 22, (21, 32), (95, 85), 12, (29200, 247), 32),
    TrafficProfile("DoS slowloris", 1000, 80, (12, 2), (160, 1), 95, (29200, 0), 32),
    TrafficProfile("DoS Slowhttptest", 900, 80, (7, 1), (110, 1), 63, (29200, 0), 40),
    TrafficProfile("Bot", 600, 8080, (4, 3), (48, 44), 0.08, (8192, 237), 20),
    TrafficProfile("Web Attack Brute Force", 500, 80, (3, 1), (0, 0), 5.2, (29200, 28960), 32, 0.1),
    TrafficProfile("Web Attack XSS", 380, 80, (3, 1), (0, 0), 5.7, (29200, 28960), 32, 0.1),
    TrafficProfile("Infiltration", 36, 444, (40, 40), (280, 6), 70, (8192, 1452), 20, 0.8),
    TrafficProfile("Web Attack Sql Injection", 21, 80, (5, 4), (110, 500), 5, (29200, 236), 32),
    TrafficProfile("Heartbleed", 11, 444, (2500, 1900), (5, 3700), 115, (29200, 235), 32, 0.05),
)
LABEL_NOISE_RATE = 0.015
"""This fraction of flows is drawn from the web profile regardless of label, so that no classifier scores 100%."""

ColumnArrays = dict[str, FloatArray]
_DIRECTIONS = ("Fwd", "Bwd")


def demo_flows(seed: int = 0, scale: float = 1) -> Flows:
    """Return simulated labeled flows with the columns and classes of CIC-IDS2017.

    Parameters
    ----------
    seed : int, default=0
        The seed of the random generator.
    scale : float, default=1
        The factor on the size of each class. A scale of 1 gives about 30,000 flows.

    Returns
    -------
    Flows
        The flows, marked as simulated.
    """
    table = open_arrow_table("simulated capture", simulate_flows(seed, scale))
    return replace(load_flow_tables([table]), is_simulated=True)


def simulate_flows(seed: int = 0, scale: float = 1) -> pa.Table:
    """Return a table of about `scale` times 30,000 labeled flows."""
    rng = np.random.default_rng(seed)
    flow_counts = [round(profile.flow_count * scale) for profile in TRAFFIC_PROFILES]
    profile_indices = rng.permutation(np.repeat(np.arange(len(TRAFFIC_PROFILES)), flow_counts))
    labels = np.array([profile.label for profile in TRAFFIC_PROFILES])[profile_indices]
    row_count = len(labels)
    profile_indices[rng.random(row_count) < LABEL_NOISE_RATE] = TRAFFIC_PROFILES.index(_WEB_PROFILE)

    def get_field(name: str) -> FloatArray:
        """Return the profile field `name` for each flow, with shape (n_rows,), or (2, n_rows) for a pair."""
        return np.asarray(np.array([getattr(profile, name) for profile in TRAFFIC_PROFILES], float)[profile_indices].T)

    def draw_lognormal(medians: FloatArray, std_factor: float = 1) -> FloatArray:
        return np.asarray(medians * np.exp(std_factor * get_field("log_std") * rng.standard_normal(medians.shape)))

    packet_counts = np.maximum(1, draw_lognormal(get_field("packet_counts")).round())
    duration = np.minimum(draw_lognormal(get_field("duration_seconds") * 1e6, 1.5).round() + 1, 120e6)
    port, windows, header_length = get_field("port"), get_field("window_sizes"), get_field("header_length")
    is_tcp = windows[0] >= 0
    has_random_window = is_tcp & (rng.random(row_count) < 0.3 * get_field("log_std") ** 2)
    windows = np.where(has_random_window, rng.choice([251, 256, 8192, 29200, 65535], windows.shape), windows)
    columns = {
        "Destination Port": np.where(port > 0, port, rng.integers(1, 9999, row_count)),
        "Flow Duration": duration,
        "Total Fwd Packets": packet_counts[0],
        "Total Backward Packets": packet_counts[1],
        "Init_Win_bytes_forward": windows[0],
        "Init_Win_bytes_backward": windows[1],
        "min_seg_size_forward": header_length,
    }
    payload_sizes = draw_lognormal(get_field("payload_bytes")).round()
    for direction, packet_count, payload_size in zip(_DIRECTIONS, packet_counts, payload_sizes, strict=True):
        columns |= _simulate_direction(direction, packet_count, payload_size, is_tcp, columns, rng)
    columns |= _simulate_bidirectional_columns(columns, rng)
    columns |= _simulate_flags(is_tcp, columns["Flow Bytes/s"] > 0, rng)
    columns |= _compute_activity_times(duration, columns["Flow IAT Max"])
    return pa.table({name: columns.get(name, np.zeros(row_count)) for name in CIC_FEATURES} | {"Label": labels})


def _simulate_direction(
    direction: str,
    packet_count: FloatArray,
    payload_size: FloatArray,
    is_tcp: BoolArray,
    columns: ColumnArrays,
    rng: np.random.Generator,
) -> ColumnArrays:
    duration, total_bytes = columns["Flow Duration"], payload_size * packet_count
    min_length = np.where(is_tcp, 0, payload_size)
    lengths = _simulate_statistics(f"{direction} Packet Length", total_bytes, packet_count, min_length, rng)
    total_iat = np.where(packet_count > 1, (duration * rng.uniform(0.8, 1, len(duration))).round(), 0)
    min_iat = (total_iat / packet_count * rng.random(len(duration)) ** 6).round()
    return {
        **lengths,
        **_simulate_statistics(f"{direction} IAT", total_iat, packet_count - 1, min_iat, rng),
        f"{direction} IAT Total": total_iat,
        f"Total Length of {direction} Packets": total_bytes,
        f"Subflow {direction} Bytes": total_bytes,
        f"Subflow {direction} Packets": packet_count,
        f"{direction} Header Length": packet_count * columns["min_seg_size_forward"],
        f"{direction} Packets/s": packet_count / duration * 1e6,
        f"Avg {direction} Segment Size": lengths[f"{direction} Packet Length Mean"],
    }


def _simulate_bidirectional_columns(columns: ColumnArrays, rng: np.random.Generator) -> ColumnArrays:
    forward_count, backward_count = columns["Total Fwd Packets"], columns["Total Backward Packets"]
    packet_count = forward_count + backward_count
    duration = columns["Flow Duration"]
    total_bytes = columns["Subflow Fwd Bytes"] + columns["Subflow Bwd Bytes"]
    min_iat = (duration / packet_count * rng.random(len(duration)) ** 8).round()
    sum_of_squares = sum(
        columns[f"Subflow {direction} Packets"]
        * (columns[f"{direction} Packet Length Std"] ** 2 + columns[f"{direction} Packet Length Mean"] ** 2)
        for direction in _DIRECTIONS
    )
    mean = total_bytes / packet_count
    variance = np.maximum(0, sum_of_squares / packet_count - mean**2).round(6)
    return {
        **_simulate_statistics("Flow IAT", duration, packet_count - 1, min_iat, rng),
        "Flow Bytes/s": total_bytes / duration * 1e6,
        "Flow Packets/s": packet_count / duration * 1e6,
        "Min Packet Length": np.minimum(columns["Fwd Packet Length Min"], columns["Bwd Packet Length Min"]),
        "Max Packet Length": np.maximum(columns["Fwd Packet Length Max"], columns["Bwd Packet Length Max"]),
        "Packet Length Mean": mean,
        "Average Packet Size": mean,
        "Packet Length Variance": variance,
        "Packet Length Std": np.sqrt(variance),
        "Down/Up Ratio": backward_count // forward_count,
        "Fwd Header Length.1": columns["Fwd Header Length"],
        "act_data_pkt_fwd": np.where(columns["Subflow Fwd Bytes"] > 0, np.ceil(forward_count / 2), 0),
    }


def _simulate_flags(is_tcp: BoolArray, has_payload: BoolArray, rng: np.random.Generator) -> ColumnArrays:
    uniform = np.where(is_tcp, rng.random(len(is_tcp)), 1)
    masks = {
        "PSH Flag Count": is_tcp & has_payload,
        "ACK Flag Count": is_tcp & ~has_payload,
        "FIN Flag Count": uniform < 0.02,
        "SYN Flag Count": uniform < 0.01,
        "Fwd PSH Flags": uniform < 0.01,
        "URG Flag Count": uniform < 0.005,
        "RST Flag Count": uniform < 0.002,
        "ECE Flag Count": uniform < 0.002,
    }
    return {name: mask.astype(float) for name, mask in masks.items()}


def _compute_activity_times(duration: FloatArray, max_iat: FloatArray) -> ColumnArrays:
    """Return the Active and Idle columns. An inter-arrival time above five seconds counts as idle."""
    idle_time = np.where(max_iat > 5e6, max_iat, 0)
    times = {"Idle": idle_time, "Active": np.where(idle_time > 0, duration - idle_time, 0)}
    return {f"{state} {statistic}": time for state, time in times.items() for statistic in ("Mean", "Max", "Min")}


def _simulate_statistics(
    name: str, total: FloatArray, count: FloatArray, minimum: FloatArray, rng: np.random.Generator
) -> ColumnArrays:
    """Return the statistics of `count` values that sum to `total` and are equal except for one minimum and maximum."""
    minimum = np.where(count > 1, minimum, total)
    count = np.maximum(count, 1)
    mean = total / count
    upper_bound = total - minimum * (count - 1)
    bound_fraction = np.where(count > 2, rng.integers(1, 4, len(count)) / 4, 1)
    maximum = np.ceil(mean + (upper_bound - mean) * bound_fraction)
    middle = (total - minimum - maximum) / np.maximum(count - 2, 1)
    sum_of_squares = (minimum - mean) ** 2 + (maximum - mean) ** 2 + np.maximum(count - 2, 0) * (middle - mean) ** 2
    std = np.sqrt(sum_of_squares / count)
    return {f"{name} Mean": mean, f"{name} Min": minimum, f"{name} Max": maximum, f"{name} Std": std}


def simulate_unlabeled_flows() -> pd.DataFrame:
    """Return one hour of unlabeled flows with addresses and timestamps, in which each attack has one source host."""
    rng = np.random.default_rng(1)
    attacks = ["Bot", "Infiltration", "PortScan", "SSH-Patator"]
    flows = simulate_flows(seed=1, scale=0.3).to_pandas()
    flows = flows[flows["Label"].isin(["BENIGN", *attacks])]
    attack_codes = pd.Index(attacks).get_indexer(flows["Label"])  # A benign flow has the code -1.
    uniform_seconds = rng.integers(3600, size=len(flows))
    burst_seconds = 700 * attack_codes + rng.integers(300, 600, len(flows))
    seconds = np.where(attack_codes < 0, uniform_seconds, burst_seconds)
    endpoints = {  # These address ranges are reserved for documentation.
        "Src IP": [f"192.0.2.{rng.integers(10, 60)}" if code < 0 else f"203.0.113.{7 + code}" for code in attack_codes],
        "Dst IP": [f"198.51.100.{rng.integers(1, 30)}" if code < 0 else f"192.0.2.{3 + code}" for code in attack_codes],
        "Timestamp": (pd.Timestamp("2024-03-05 14:00") + pd.to_timedelta(seconds, "s")).astype(str),
    }
    capture = pd.concat([pd.DataFrame(endpoints), flows.drop(columns="Label").reset_index(drop=True)], axis=1)
    return capture.sort_values("Timestamp", kind="stable", ignore_index=True)
