from outlast.clients.cli.main import main

main()
