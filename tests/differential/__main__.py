import sys

# IPython replaces `__main__` in each worker, so their functions live in a module of their own.
from differential.run import main

if __name__ == "__main__":
    sys.exit(main())
