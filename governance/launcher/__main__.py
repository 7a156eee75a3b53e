from governance.launcher.cli import main

main()
