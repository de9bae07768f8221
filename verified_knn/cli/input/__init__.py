"""From files to tables of exact numbers. Every command reads through here."""
