"""`check`: simulated users talk to an agent until it has passed or failed."""
