"""Python imports this as it starts. It hooks the HTTP clients, then runs the module that it hides."""

import os
import sys

if sys.hexversion >= 0x030800F0 and "LOOPSCOPE_HOOK" in os.environ:
    from loopscope_hook import start

    start.install()

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = this
    if __name__ not in str(error):
        raise
