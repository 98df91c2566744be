"""Parquet data on the server: streamed, or on a Dask cluster."""
