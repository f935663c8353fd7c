//! Configuration, with the variables passed in.
