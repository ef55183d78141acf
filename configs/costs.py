import numpy as np


def late(outcome, prediction, grace=0):
    """One cent for each second that a trip runs late, after a grace period."""
    return 0.01 * np.maximum(outcome - prediction - grace, 0)
