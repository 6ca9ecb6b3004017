"""Tables as rows: delimited text, JSON and DataFrames."""
