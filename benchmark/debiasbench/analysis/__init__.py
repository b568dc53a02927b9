"""What a sample shows besides its estimates: agreement, errors, randomness and projected precision."""
