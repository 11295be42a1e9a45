//! Keeps the reads of one sick resource from taking the API server's seats from all the others.
//!
//! The API server works on a request until it is done, even if its sender has hung up. A conversion
//! webhook that hangs makes that 30 s. So a read keeps its turn until it is answered, however early the
//! review that wanted it gives up.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use moka::sync::Cache;
use tokio::{sync::Semaphore, time::Instant};

use super::backoff::Backoff;
use crate::cluster::transport::api::Error;

/// The chart's priority level has about 24 seats, for all resources and replicas together.
const OLD_READS_AT_ONCE: usize = 4;
/// The API server has just read the live version itself, so these do not hang.
const LIVE_READS_AT_ONCE: usize = 16;
const REST: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(8));
const FORGET_AFTER: Duration = Duration::from_secs(10 * 60);

/// Two lanes for each resource.
#[derive(Clone)]
pub(in crate::cluster) struct Lanes(Cache<(String, Age), Arc<Lane>>);

/// Which version a read is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cluster) enum Age {
    /// If it cannot be read, a stale write keeps its 409.
    Old,
    /// If it cannot be read, a fresh write to `/scale` overwrites a preserved path. So this lane never rests.
    Live,
}

struct Lane {
    turns: Arc<Semaphore>,
    rest: Mutex<Rest>,
}

struct Rest {
    until: Instant,
    backoff: Backoff,
}

impl Lanes {
    pub(in crate::cluster) fn new() -> Self {
        Self(Cache::builder().time_to_idle(FORGET_AFTER).build())
    }

    /// Once `read` has begun, it runs to its end even if this future is dropped.
    pub(in crate::cluster) async fn run<T: Send + 'static>(
        &self,
        resource: String,
        age: Age,
        read: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let lane = self.0.get_with((resource, age), || Lane::new(age).into());
        let turn = lane.turns.clone().acquire_owned().await;
        if age == Age::Old && Instant::now() < lane.rest().until {
            return Err(Error::ReadsPaused);
        }
        let task = tokio::spawn(async move {
            let started = Instant::now();
            let result = read.await;
            lane.rest().note(result.as_ref().err(), started.elapsed());
            drop(turn);
            result
        });
        task.await.unwrap_or(Err(Error::ReadsPaused))
    }
}

impl Lane {
    fn new(age: Age) -> Self {
        let turns = match age {
            Age::Old => OLD_READS_AT_ONCE,
            Age::Live => LIVE_READS_AT_ONCE,
        };
        let rest = Rest {
            until: Instant::now(),
            backoff: REST,
        };
        Self {
            turns: Semaphore::new(turns).into(),
            rest: rest.into(),
        }
    }

    fn rest(&self) -> MutexGuard<'_, Rest> {
        self.rest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rest {
    /// A read that we ended after 30 s can keep its seat until the API server's own limit of 60 s.
    /// So the rest lasts at least as long as the read did.
    fn note(&mut self, error: Option<&Error>, took: Duration) {
        let Some(error) = error.filter(|it| it.is_upstream_trouble()) else {
            return self.backoff.reset();
        };
        let now = Instant::now();
        // Reads that fail together are one failure.
        if now >= self.until {
            self.until = now + self.backoff.pause();
        }
        self.until = self.until.max(now + took.max(error.retry_after()));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    fn refusal(code: u16, retry_after: u64) -> Result<(), Error> {
        Err(Error::Refused {
            code,
            message: String::new(),
            retry_after: Duration::from_secs(retry_after),
        })
    }

    async fn read(lanes: &Lanes, resource: &str, seconds: u64, code: u16) -> Result<(), Error> {
        let answer = async move {
            sleep(Duration::from_secs(seconds)).await;
            refusal(code, 0)
        };
        lanes.run(resource.into(), Age::Old, answer).await
    }

    /// How many seconds pass until a read of `resource` reaches the API server.
    async fn closed_for(lanes: &Lanes, resource: &str) -> u64 {
        let started = Instant::now();
        while let Err(Error::ReadsPaused) = read(lanes, resource, 0, 403).await {
            sleep(Duration::from_millis(10)).await;
        }
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn abandoned_reads_keep_their_turns_and_close_only_their_own_lane() {
        let lanes = Lanes::new();
        for _ in 0..OLD_READS_AT_ONCE {
            let abandoned = timeout(Duration::ZERO, read(&lanes, "sick", 30, 500));
            abandoned.await.unwrap_err();
        }
        assert_eq!(closed_for(&lanes, "sound").await, 0);
        assert_eq!(closed_for(&lanes, "sick").await, 60);
    }

    #[tokio::test(start_paused = true)]
    async fn old_versions_wait_as_long_as_the_api_server_asks_and_live_ones_never() {
        let lanes = Lanes::new();
        for age in [Age::Old, Age::Live] {
            let turned_away = lanes.run("busy".into(), age, async { refusal(429, 20) });
            assert_eq!(turned_away.await.unwrap_err().code(), Some(429));
        }
        let live = lanes.run("busy".into(), Age::Live, async { Ok(()) });
        live.await.unwrap();
        assert_eq!(closed_for(&lanes, "busy").await, 20);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_bring_ever_longer_rests_but_a_missing_right_brings_none() {
        let (lanes, started) = (Lanes::new(), Instant::now());
        let mut sent = 0;
        while started.elapsed() < Duration::from_secs(60) {
            let result = read(&lanes, "sick", 0, 500).await;
            sent += usize::from(!matches!(result, Err(Error::ReadsPaused)));
            assert_eq!(closed_for(&lanes, "forbidden").await, 0);
            sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(sent, 12);
    }
}
