"""What a run leaves behind: nested spans, kept in bounded memory."""
