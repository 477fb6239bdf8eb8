from gapbatch.cli import script

script()
