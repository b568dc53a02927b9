"""What every product shares: the adapters, their records, and the statistics. It imports no other folder."""
