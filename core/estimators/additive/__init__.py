"""Learned shapes: the logit is a baseline plus a table for each column and for a few pairs.

Each table is a basis times coefficients with independent normal priors, whose variances are learned
by marginal likelihood. Rows are only looked up and counted, so a table can have a thousand of them.
"""
