import sys

from convexclf.cli import main

sys.exit(main())
