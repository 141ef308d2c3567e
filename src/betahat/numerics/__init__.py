"""Arrays to arrays: the linear algebra of least squares, over blocks of rows."""
