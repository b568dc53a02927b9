"""From a config to fits, and from fits to metrics."""
