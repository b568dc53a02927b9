"""Tables, pages and the style of plots, for any product's results."""
