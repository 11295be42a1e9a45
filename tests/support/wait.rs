//! Polling, with a deadline that holds on a slow and busy machine.

use std::thread::sleep;
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `attempt` succeeds. At the deadline, panics with its last error.
#[track_caller]
pub fn eventually_ok<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(10);
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(state) if Instant::now() > deadline => {
                panic!("gave up after {PATIENCE:?} of waiting until {what}\n{state}")
            }
            Err(_) => sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

#[track_caller]
pub fn eventually_some<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    eventually_ok(what, || attempt().ok_or_else(String::new))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}
