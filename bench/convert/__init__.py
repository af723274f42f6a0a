"""Times whole conversions, beside the Python converters."""
