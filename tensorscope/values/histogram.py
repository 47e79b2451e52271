"""A histogram from the values that a scan kept."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Histogram
from tensorscope.values.statistics import Scan

_BINS = 24


def histogram(scan: Scan) -> Histogram | None:
    """A short range of whole numbers gets one bin for each. The counts of a sampled histogram are estimates."""
    low, high, sample = scan.stats.min, scan.stats.max, scan.sample
    if low is None or high is None or low == high:
        return None
    few = 1 <= high - low < _BINS and low.is_integer() and high.is_integer() and bool((sample == sample.round()).all())
    bins = int(high - low) + 1 if few else _BINS
    shrink = 1.0 if high - low < 1e300 else 2.0**-10  # the span of two finite numbers may overflow

    def bin_of(values: NDArray[np.float64]) -> NDArray[np.intp]:
        share = (values * shrink - low * shrink) / (high * shrink - low * shrink)
        return np.minimum((share * bins).astype(np.intp), bins - 1)

    dense = scan.dense
    weight = scan.step * (dense.size // dense.cost)
    with np.errstate(all="ignore"):
        counts = [weight * count for count in np.bincount(bin_of(sample), minlength=bins).tolist()]
        if implicit := scan.values.size - dense.size:
            counts[int(bin_of(np.zeros(1))[0])] += implicit
    # A sample may miss the extremes, but they are there.
    counts[0], counts[-1] = max(1, counts[0]), max(1, counts[-1])
    return Histogram(tuple(counts), scan.step > 1)
