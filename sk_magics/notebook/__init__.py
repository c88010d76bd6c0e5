"""The only layer that knows IPython and widgets."""
