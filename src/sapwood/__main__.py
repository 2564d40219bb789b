from sapwood.cli.app import main

main()
