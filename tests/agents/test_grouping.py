"""Grouping rows, against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fw_agents.common.grouping import best_rows, distinct_rows, highest_by_parent


@given(st.lists(st.lists(st.sampled_from([-np.inf, -1.5, 0.0, 2.0]), min_size=1, max_size=5)))
def test_the_best_row_is_the_first_with_the_highest_score(groups):
    scores = np.array([score for group in groups for score in group])
    parents = np.array([parent for parent, group in enumerate(groups) for _ in group], np.int64)
    firsts = np.searchsorted(parents, np.arange(len(groups)))
    assert (best_rows(scores, parents) - firsts).tolist() == list(map(np.argmax, groups))
    assert highest_by_parent(scores, parents).tolist() == list(map(max, groups))


@given(st.lists(st.integers(0, 9) | st.integers(0, 2**63 - 1)))
def test_distinct_rows_are_those_of_numpy(keys):
    keys = np.array(keys, np.int64)
    rows, places = distinct_rows(keys)
    np.testing.assert_equal((keys[rows], places), np.unique(keys, return_inverse=True))
