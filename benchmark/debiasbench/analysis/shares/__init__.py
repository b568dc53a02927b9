"""`shares`: each class's corrected share."""
