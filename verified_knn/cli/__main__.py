"""`python -m verified_knn.cli`, for where the `verified-knn` script is not on the PATH."""

from verified_knn.cli import main

if __name__ == "__main__":
    main(prog_name="verified-knn")
