"""From a file's text to values that remember their lines."""
