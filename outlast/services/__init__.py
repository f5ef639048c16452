"""What can be asked of outlast. A client and an activity ask in the same way, as a `Caller`."""
