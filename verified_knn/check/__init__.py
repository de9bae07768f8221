"""What `verified-knn check` does around the checkers: it reads the files, and compares them.

A valid `verdict` rests on `reader` and `formats`, which read a file as a description says, on
`claims` and `statement`, which confirm the certificates and say what model they are about, and on
`compare`, which holds the other files to them.

`proposals`, `search` and `expectations` guess. The first two only offer descriptions to the reader,
and the last can only withhold a verdict.
"""
