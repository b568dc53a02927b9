"""What a sample shows besides its estimates: agreement, error rates, and terms that it cannot identify."""
