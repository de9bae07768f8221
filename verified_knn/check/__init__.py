"""What `verified-knn check` does around the checkers: it reads the files, and compares them.

A valid verdict rests on `reader` and `formats`, which read a file as a description says, on
`claims` and `statement`, which confirm the certificates and say what model they are about, and on
`queries`, `answers`, `changes` and `kept_rows`, which compare the other files with them.

`proposals` and `expectations` guess. The first only offers descriptions to the reader, and the
second can only withhold a verdict.
"""
