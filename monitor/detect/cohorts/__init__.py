"""Judges predictions that have not settled, by the outcomes that have come for them so far.

A cohort is the predictions of one day. A miss is an outcome that makes its prediction worse than `default_outcome`
would have: a chargeback for a payment that looked fine. Young cohorts are compared with earlier ones at the same age.
"""
