"""What the solvers of deformable material share: elasticity, and the planes that hold it."""
