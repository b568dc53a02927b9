"""A labelling folder: the sheets that coders fill in, and the record of how their rows were drawn."""
