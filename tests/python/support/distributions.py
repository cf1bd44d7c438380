"""Whether two seeded samples come from one distribution, at a significance of about 1e-4."""

import collections
import math

import numpy as np


def assert_same_numbers(first, second):
    """Kolmogorov and Smirnov's test, on each column."""
    first, second = (np.sort(np.reshape(rows, (len(rows), -1)), axis=0) for rows in (first, second))
    limit = 2.23 * math.sqrt(1 / len(first) + 1 / len(second))
    for column, (a, b) in enumerate(zip(first.T, second.T, strict=True)):
        points = np.concatenate([a, b])
        below = [np.searchsorted(each, points, side="right") / len(each) for each in (a, b)]
        assert np.abs(below[0] - below[1]).max() < limit, f"column {column}"


def assert_same_outcomes(first, second):
    """The chi-squared test, on samples of equal length."""
    assert len(first) == len(second)
    a, b = collections.Counter(first), collections.Counter(second)
    freedom = len(a | b) - 1
    assert 0 < freedom < len(first) / 4, "the test would have no power"
    statistic = sum((a[key] - b[key]) ** 2 / (a[key] + b[key]) for key in a | b)
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation
    assert statistic < freedom * (1 - spread + 3.72 * math.sqrt(spread)) ** 3
