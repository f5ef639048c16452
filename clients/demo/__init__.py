"""`outlast demo`: a scripted model, a scratch repository, and a real crash."""
