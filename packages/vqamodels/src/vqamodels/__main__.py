"""`python -m vqamodels`, which is also what `torchrun -m vqamodels` starts."""

from vqamodels.cli import main

main()
