"""Tuned kernels for the linear, logit, Poisson and multinomial models. Tests hold them to the plain path."""
