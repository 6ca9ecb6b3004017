"""The one table reader: delimited text, workbooks, Parquet, JSON and data in memory."""
