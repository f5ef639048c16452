"""The end of a job: checking that it is done, or closing what a stop left open."""
