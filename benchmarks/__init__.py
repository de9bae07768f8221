"""The measurements in the docs. They time compiled code, unless one says otherwise."""

import os

os.environ.setdefault("VERIFIED_KNN_COMPILE", "always")
