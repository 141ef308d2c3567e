"""Covariances, tests and intervals: functions of a fitted model. What does not exist is NaN."""
