"""Statistical inference: permutation tests, confidence intervals, feature tests and selection stability."""
