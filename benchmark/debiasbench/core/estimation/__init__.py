"""From an estimating equation to an estimate.

`solving.find_root` is the way in. `system.py` evaluates the equation, `newton.py` finds its root, and `sandwich.py`
gives the variance. These three serve any model. `glm/` holds quicker versions for four models. Only `solving.py` knows
of them, so a reader can skip them.
"""
