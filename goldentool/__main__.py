from goldentool.cli.main import main

main()
