"""Work in pieces: one `map`, which runs here, on local processes or on a Dask cluster."""
