"""The plain records that pass between adapters, from a `Sample` to an `Estimate`."""
