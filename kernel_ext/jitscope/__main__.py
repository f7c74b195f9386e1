import sys
from pathlib import Path

from jitscope.cli import main

if not sys.flags.safe_path:
    # As for the installed command, the current folder's modules must not stand in for torch's.
    sys.path[0] = str(Path(sys.executable).parent)
sys.exit(main())
