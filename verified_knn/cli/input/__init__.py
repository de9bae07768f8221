"""From CSV files to tables of exact numbers."""
