//! What the counters show between two readings.

use super::Count;
use super::format::{Reading, Source};

/// Each counter's increase from `start` to `end`.
pub fn between(counters: &[(String, Source)], start: &Reading, end: &Reading) -> Vec<Count> {
    let increase = |of: &dyn Fn(&Reading) -> u64| {
        of(end).checked_sub(of(start)).filter(|_| start.is_counted && end.is_counted).ok_or("it could not be read")
    };
    let measure = |index: usize, source| -> Result<(u64, Option<f64>), &str> {
        let value = || increase(&|reading| reading.values[index]);
        match source {
            Source::Unavailable(_) => Err("it could not be opened"),
            Source::Enabled | Source::Rusage => Ok((value()?, None)),
            Source::Group | Source::GroupUserOnly => {
                scaled(value()?, increase(&|reading| reading.enabled)?, increase(&|reading| reading.running)?)
            }
        }
    };
    let count = |(index, (event, source)): (usize, &(String, Source))| {
        let result = measure(index, source.clone());
        let reason = if let Source::Unavailable(reason) = source { Some(reason.as_str()) } else { result.err() };
        Count {
            event: event.clone(),
            value: result.ok().map(|(value, _)| value),
            counted_share: result.ok().and_then(|(_, share)| share),
            unavailable: reason.map(Into::into),
        }
    };
    counters.iter().enumerate().map(count).collect()
}

/// A count for all of the time enabled, and the share of that time that it was scaled up from.
fn scaled(value: u64, enabled: u64, running: u64) -> Result<(u64, Option<f64>), &'static str> {
    match running {
        _ if running >= enabled => Ok((value, None)),
        0 => Err("other events held the hardware counters all the time"),
        _ => {
            let whole = u128::from(value) * u128::from(enabled) / u128::from(running);
            Ok((whole.try_into().unwrap_or(u64::MAX), Some(running as f64 / enabled as f64)))
        }
    }
}
