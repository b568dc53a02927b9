"""From bytes to a table: file formats, cells, joins and pinned downloads."""
