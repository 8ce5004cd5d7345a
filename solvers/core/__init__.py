"""What every solver shares: pytrees, small-vector algebra, linear solves and status bits."""
