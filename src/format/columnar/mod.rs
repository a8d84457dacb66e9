//! Reads Parquet, ORC and Arrow's IPC format.
