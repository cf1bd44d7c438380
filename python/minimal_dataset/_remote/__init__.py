"""Remote storage: its options, credentials and cache. The requests themselves are made in C."""
