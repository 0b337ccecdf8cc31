"""Invented training curves, the same for the same seed."""

import json
import math
import random
import struct
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

Points = dict[int, float]
Curves = dict[str, Points]


def training(seed: int, steps: Iterable[int], step_time: float = 0.42) -> Curves:
    noise, grid = random.Random(seed), list(steps)
    peak = noise.randrange(30, 70) * 2**30

    def loss(step: int) -> float:
        return 2.4 + 8.4 * math.exp(-step / (0.7 * grid[-1])) + noise.uniform(-0.03, 0.03)

    def time(step: int) -> float:
        return step_time * (14 if step == 1 else noise.uniform(0.992, 1.008))

    return {
        "lm loss": {step: loss(step) for step in grid},
        "mem-max-allocated-bytes": {s: peak - (2**31 if s == 1 else 0) for s in grid},
        "iteration-time": {step: time(step) for step in grid},
    }


def altered(curves: Curves, metric: str, change: Callable[[int, float], float]) -> Curves:
    return curves | {metric: {step: change(step, value) for step, value in curves[metric].items()}}


def series_json(curves: Curves) -> str:
    data = {}
    for name, points in curves.items():
        steps = list(points)
        data[name] = {
            "start_step": steps[0],
            "end_step": steps[-1],
            "step_interval": steps[-1] - steps[-2],
            "value_precision": "full",
            "values": {str(step): _as_float32(value) for step, value in points.items()},
        }
    return json.dumps(data, indent=4)


def model_config(metrics: Iterable[str], last_step: int, *, release: bool = False) -> str:
    return (
        f"TEST_TYPE: {'release' if release else 'regular'}\n"
        f"ENV_VARS:\n  NVTE_ALLOW_NONDETERMINISTIC_ALGO: {int(release)}\n"
        f"MODEL_ARGS:\n  {'--exit-interval' if release else '--train-iters'}: {last_step}\n"
        "METRICS:\n" + "".join(f"  - {name}\n" for name in metrics)
    )


def write_all(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _as_float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])
