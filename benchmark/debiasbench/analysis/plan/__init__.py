"""`plan`: what more labels would buy, and which rows to label."""
