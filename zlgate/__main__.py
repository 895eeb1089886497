from zlgate.cli.main import main

main()
