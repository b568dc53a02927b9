"""The leaderboard: the ranking, and its page."""
