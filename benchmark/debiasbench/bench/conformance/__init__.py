"""The checks that every adapter must pass."""
