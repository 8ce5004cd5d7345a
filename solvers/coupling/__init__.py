"""What one solver needs of another. Only this package knows two."""
