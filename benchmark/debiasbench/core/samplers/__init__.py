"""The built-in samplers, one in each file."""
