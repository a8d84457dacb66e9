//! Files in and out: finding and splitting inputs, ordering and committing outputs.
