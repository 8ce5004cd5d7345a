"""Position based dynamics, for cloth, rope, soft solids, liquid and grains."""
