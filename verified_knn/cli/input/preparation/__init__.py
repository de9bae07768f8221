"""From a dataset to the table that is searched: read, filled in, scaled and one-hot encoded."""
