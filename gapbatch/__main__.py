from gapbatch.cli import main

main()
