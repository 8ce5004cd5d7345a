"""The physics: pure JAX functions of one environment, with no files and no scene."""
