"""From a batch of queries to its neighbours, through a filter and the exact stage."""
