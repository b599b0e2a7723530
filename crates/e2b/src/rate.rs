//! Limits how often something may happen.

use std::{sync::Mutex, time::Instant};

use common::locked;

/// A token bucket that holds one second's worth.
pub(crate) struct RateLimit {
    per_second: f64,
    /// How many tokens there were, and when.
    level: Mutex<(f64, Instant)>,
}

impl RateLimit {
    pub(crate) fn new(per_second: u32) -> Self {
        let per_second = f64::from(per_second);
        Self { per_second, level: Mutex::new((per_second, Instant::now())) }
    }

    /// Takes a token, or returns false if there is none.
    pub(crate) fn admits(&self, now: Instant) -> bool {
        let mut level = locked(&self.level);
        let (earlier, since) = *level;
        let gained = now.saturating_duration_since(since).as_secs_f64() * self.per_second;
        let tokens = (earlier + gained).min(self.per_second);
        let admits = tokens >= 1.0;
        *level = (if admits { tokens - 1.0 } else { tokens }, now);
        admits
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn tokens_come_back_at_the_rate_and_no_more_than_a_seconds_worth_is_saved() {
        let limit = RateLimit::new(4);
        let start = Instant::now();
        let admitted_at = |millis| {
            (0..10).filter(|_| limit.admits(start + Duration::from_millis(millis))).count()
        };
        assert_eq!([0, 100, 600, 60_000].map(admitted_at), [4, 0, 2, 4]);
    }
}
