import sys

from axfold.cli import main

sys.exit(main())
