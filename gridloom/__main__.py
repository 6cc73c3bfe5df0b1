from gridloom.cli.app import main

main()
