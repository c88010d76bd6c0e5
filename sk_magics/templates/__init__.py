"""Semantic Kernel's template language, and the chat messages that a template makes."""
