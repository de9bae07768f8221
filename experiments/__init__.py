"""The published experiments. Run each as `python -m experiments.NAME DATA_FOLDER`."""
