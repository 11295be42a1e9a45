//! How long a field that an apply had handed back stays with its owner. No I/O.

use std::time::Duration;

use tokio::time::Instant;

/// The API server has to start its apply over before the field is parked again.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A controller that applies on each change is woken by each parking, and would have the field handed back
/// for ever. So after this many hand-backs in a row, the pause doubles with each one.
const QUICK: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A hand-back that comes this long after the field was parked again is no answer to that.
const PEACE_AFTER: Duration = Duration::from_secs(1);

/// Those of one object.
#[derive(Default)]
pub(super) struct HandBacks {
    in_a_row: u32,
    pause_ends: Option<Instant>,
    is_handed_back: bool,
}

impl HandBacks {
    /// Takes note of one version of the object, and returns what is left of its pause.
    pub(super) fn pause(&mut self, is_handed_back: bool) -> Duration {
        let now = Instant::now();
        if is_handed_back && !self.is_handed_back {
            let is_answer = self.pause_ends.is_some_and(|end| now < end + PEACE_AFTER);
            self.in_a_row = if is_answer {
                self.in_a_row.saturating_add(1)
            } else {
                1
            };
            let factor = 2_u32.saturating_pow(self.in_a_row.saturating_sub(QUICK));
            self.pause_ends = Some(now + FIRST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE));
        }
        self.is_handed_back = is_handed_back;
        let end = self.pause_ends.filter(|_| is_handed_back);
        end.map_or(Duration::ZERO, |end| end.saturating_duration_since(now))
    }
}

#[tokio::test(start_paused = true)]
async fn hand_backs_that_answer_each_parking_come_ever_more_slowly() {
    let (mut hand_backs, mut pauses) = (HandBacks::default(), Vec::new());
    for _ in 0..7 {
        let pause = hand_backs.pause(true);
        assert_eq!(hand_backs.pause(true), pause, "one hand-back counts once");
        pauses.push(pause.as_millis());
        tokio::time::advance(pause).await;
        assert_eq!(hand_backs.pause(false), Duration::ZERO);
    }
    assert_eq!(pauses, [200, 200, 200, 200, 400, 800, 1600]);

    tokio::time::advance(PEACE_AFTER).await;
    assert_eq!(hand_backs.pause(true), FIRST_PAUSE);
}
