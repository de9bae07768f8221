"""Text for people and for spreadsheets, which the commands and the audit share. Pure Python."""
