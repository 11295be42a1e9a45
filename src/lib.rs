//! A Kubernetes admission webhook that turns needless 409s into successful writes.

mod election;
mod manifest;
mod tls;
