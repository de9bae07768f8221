"""Which columns of a file are features, which is the label, and which only identify a row."""
