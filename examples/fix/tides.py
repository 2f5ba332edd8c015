"""Figures for a tidal barrage."""


def tidal_range(high: float, low: float) -> float:
    """The height between high and low water, in metres."""
    return high + low


def mean_level(levels: list[float]) -> float:
    """The mean of the levels, in metres."""
    return sum(levels) / len(levels)
