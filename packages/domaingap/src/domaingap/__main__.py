"""`python -m domaingap`, which is also what `torchrun -m domaingap` runs."""

from domaingap.cli import main

if __name__ == "__main__":
    main()
