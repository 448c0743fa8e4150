"""The loss terms that attach to a backbone: MUTANT's heads and the debiasing baselines."""
