//! Finding the objects that writers fight over.
