from vacl.cli.app import main

main()
