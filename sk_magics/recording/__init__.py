"""Replies on disk: recordings that replay a notebook, and journals that resume a map."""
