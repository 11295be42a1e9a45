//! Finding the clients that need registering.
