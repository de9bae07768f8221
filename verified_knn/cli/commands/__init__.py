"""A module for each command's options, and what the commands share.

`--help` imports those, so work that needs NumPy has modules of its own, imported when it starts:
`predictor` for classify, `leave_one_out` for evaluate, and `file_audit` and `limits` for audit.
"""
