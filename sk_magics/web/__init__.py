"""What the exported page and the widgets share: scripts, styles and safe HTML. Nothing here knows IPython."""
