"""The four adapters' contracts, and the plain records that pass between them."""
