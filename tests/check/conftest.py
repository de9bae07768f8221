from tests.support.commands import columns, consenting, refusal, run, scratch, suggested  # noqa: F401
