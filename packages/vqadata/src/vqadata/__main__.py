from vqadata.cli import main

main()
