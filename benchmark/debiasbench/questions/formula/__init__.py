"""Formulas. They are never run as Python: formulaic parses the terms' operators and codes the dummies and splines."""
