"""What every layer uses: ids, text, errors, the home, outside binaries and fault points."""
