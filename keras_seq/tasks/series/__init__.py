"""What `forecast` and `irregular` share. Both read tables of values over time."""
