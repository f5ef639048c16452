"""Which calls an agent may make, and which rule says so."""
