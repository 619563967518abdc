from qbench.cli.main import main

main()
