"""`python -m asp_explain`."""

from asp_explain.cli import main

if __name__ == "__main__":
    main()
