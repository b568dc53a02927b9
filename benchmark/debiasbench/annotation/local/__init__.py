"""Hugging Face models that run on this machine. torch and transformers are imported only when one is loaded."""
