"""Loading the extension in a kernel warms it up, and leaves torch and its settings to the user."""

import time

from jupyter_client.manager import run_kernel

from jitscope.notebook import warm_up

SET_UP = """
import gc, os, sys
state = lambda: (dict(os.environ), gc.isenabled(), gc.get_freeze_count())
before = state()
%load_ext jitscope
"""


def test_an_idle_kernel_imports_what_reads_none_of_torchs_settings():
    with run_kernel() as client:

        def value(expression, code=""):
            reply = client.execute(
                code, user_expressions={"it": expression}, reply=True, timeout=60
            )
            return reply["content"]["user_expressions"]["it"]["data"]["text/plain"]

        assert value("'sympy' in sys.modules", SET_UP) == "False"
        deadline = time.monotonic() + 60
        while value(f"{warm_up.MODULES[-1]!r} in sys.modules") == "False":
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert value(f"set({warm_up.MODULES}) - set(sys.modules)") == "set()"
        assert value("{'torch', 'triton'} & set(sys.modules)") == "set()"
        assert value("state() == before") == "True"
