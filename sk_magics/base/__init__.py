"""What every other layer stands on: errors, text forms, progress and the blocking bridge."""
