"""From an estimating equation to an estimate.

`solving.find_root` is the way in. `system.py` evaluates the equation, `newton.py` finds its root, and `sandwich.py`
gives the variance. These three serve any model. `glm/` holds quicker versions for four of them, and can be skipped.

Commands run a method through `attempts.py`, which by default widens its intervals with `guard/`.
"""
