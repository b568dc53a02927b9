"""Formulas. They are read and computed here, never run as Python; formulaic only codes the dummies and splines."""
