import sys

from ozonelab.cli.main import main

sys.exit(main())
