//! Splitting a patch into its code and its test side.
