//! Timing that keeps a provider's prompt cache warm.

use std::time::Duration;

use jiff::Timestamp;

/// The lifetime of a cache entry when the agent did not say.
pub const USUAL_LIFETIME: Duration = Duration::from_secs(300);
/// Time left for the next request to reach the provider.
const MARGIN: Duration = Duration::from_secs(30);
/// Past this many tokens, a summary is cheaper and clearer than the conversation.
const LARGEST_RESUMED_CONTEXT: u64 = 100_000;

/// The longest pause that still ends on a warm cache; zero when it has cooled.
/// The provider's clock starts when a request starts, so the time spent answering is used up already.
pub fn longest_pause(lifetime: Duration, last_request: Timestamp, now: Timestamp) -> Duration {
    let used = Duration::try_from(now.duration_since(last_request)).unwrap_or_default();
    lifetime.saturating_sub(MARGIN).saturating_sub(used)
}

pub(super) fn worth_resuming(
    lifetime: Duration,
    last_request: Timestamp,
    context: u64,
    now: Timestamp,
) -> bool {
    context <= LARGEST_RESUMED_CONTEXT && !longest_pause(lifetime, last_request, now).is_zero()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_pause_ends_thirty_seconds_before_the_cache_does() {
        assert_eq!(longest_pause(USUAL_LIFETIME, at(0), at(0)).as_secs(), 270);
        assert_eq!(longest_pause(USUAL_LIFETIME, at(0), at(100)).as_secs(), 170);
        assert_eq!(longest_pause(Duration::from_secs(3600), at(0), at(0)).as_secs(), 3570);
        assert_eq!(longest_pause(USUAL_LIFETIME, at(0), at(280)).as_secs(), 0);
    }

    #[test]
    fn only_a_warm_and_small_conversation_is_resumed() {
        assert!(worth_resuming(USUAL_LIFETIME, at(0), 20_000, at(269)));
        assert!(!worth_resuming(USUAL_LIFETIME, at(0), 20_000, at(270)));
        assert!(!worth_resuming(USUAL_LIFETIME, at(0), 150_000, at(1)));
    }
}
