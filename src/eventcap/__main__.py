"""`python -m eventcap`, which is also what `torchrun` and `accelerate launch` start."""

from eventcap.cli import main

if __name__ == "__main__":
    main()
