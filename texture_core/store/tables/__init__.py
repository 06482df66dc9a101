"""The Parquet tables of a store, and the partitions that group them."""
