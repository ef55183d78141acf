"""Models that predict a number, or quantiles of one."""
