//! The codec, through its own interface.
