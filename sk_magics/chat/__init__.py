"""Conversations in which the model calls functions, and the reducers that keep them short."""
