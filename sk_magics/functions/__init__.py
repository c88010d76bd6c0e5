"""The one function type, and its two kinds: prompts and Python code."""
