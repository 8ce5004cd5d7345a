"""What solvers of particles share: neighbours, sums over them, smoothing, and emission."""
