"""From proposals to fixes: apply, rehearse, rank, and plan the re-run."""
