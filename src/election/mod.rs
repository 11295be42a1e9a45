//! Elects one replica through a Lease.
