"""Asking any OpenAI-compatible chat endpoint."""
