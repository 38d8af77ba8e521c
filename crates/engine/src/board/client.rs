//! A board on a server.
