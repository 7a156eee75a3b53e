#!/usr/bin/env python
from governance.launcher.cli import main

if __name__ == "__main__":
    main()
