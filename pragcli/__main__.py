from pragcli.cli import main

main()
