"""`python -m betahat`."""

from betahat.cli import main

if __name__ == "__main__":
    main()
