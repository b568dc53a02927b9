"""The `validity` run: whether the intervals of `estimate` and `shares` hold, on every pair of choices that they offer.

`setups.py` combines the choices, `tables.py` draws a setup's tables from the labels of `shapes.py`, and
`command.py` puts those through the two commands. `tally.py` counts what holds, and `report.py` shows it.
"""
