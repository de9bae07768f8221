from tests.support.commands import columns, refusal, run, scratch, suggested  # noqa: F401
