//! The counters that Score-P has added, each for one thread.
//!
//! An ID names a thread's counter and not just an event, so that it stays right when another thread
//! reads it, or when its own has ended.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock};
use wcet_markers::counters::Counters;
use wcet_markers::events::Event;
use wcet_markers::format::Source;
use wcet_markers::system::{ThreadExit, keeping_errno, thread_id};

struct Metric {
    event: Event,
    thread: u32,
    /// `None` once its thread has ended.
    counter: Option<Counters>,
    /// The greatest value given out. An accumulated metric must not fall, as a scaled count can.
    latest: AtomicU64,
}

static METRICS: RwLock<Vec<Metric>> = RwLock::new(Vec::new());
static THREAD_EXIT: ThreadExit = ThreadExit::new(at_thread_exit);

thread_local! {
    /// The thread's number, once it has added a counter.
    static THREAD: Cell<Option<u32>> = const { Cell::new(None) };
}

impl Metric {
    fn is_own(&self) -> bool {
        THREAD.get() == Some(self.thread) && self.counter.is_some()
    }

    fn read(&self) -> Option<u64> {
        let counter = self.counter.as_ref()?;
        let reading = Some(counter.read()).filter(|reading| reading.is_counted)?;
        match counter.sources() {
            [Source::Rusage] => self.is_own().then_some(reading.values[0]),
            [Source::Enabled] => Some(reading.values[0]),
            _ => {
                let scaled = u128::from(reading.values[0]) * u128::from(reading.enabled);
                scaled.checked_div(reading.running.into())?.try_into().ok()
            }
        }
    }

    fn value(&self) -> u64 {
        let value = self.read().unwrap_or(0);
        self.latest.fetch_max(value, Ordering::Relaxed).max(value)
    }
}

/// The event with this name and how it is counted, or why it cannot be. The counter that shows
/// this is the one that the calling thread goes on to use.
pub fn examine(name: &str) -> Result<(Event, &'static CStr), String> {
    let event = Event::named(name).ok_or("no event has exactly this name; `wcet host --help` lists them")?;
    let description = match add(event)?.1 {
        Source::GroupUserOnly => c"perf_event counter of the thread, in user mode only",
        Source::Rusage => c"getrusage counter of the thread",
        _ => c"perf_event counter of the thread",
    };
    Ok((event, description))
}

/// The ID of the calling thread's counter with this name.
pub fn open(name: &str) -> Option<i32> {
    add(Event::named(name)?).ok()?.0.try_into().ok()
}

fn add(event: Event) -> Result<(usize, Source), String> {
    let thread = thread_id();
    THREAD.set(Some(thread));
    let mut metrics = METRICS.write().unwrap_or_else(PoisonError::into_inner);
    let known = metrics.iter().enumerate().filter(|(_, metric)| metric.event == event && metric.is_own());
    if let Some(known) = known.filter_map(|(id, own)| Some((id, own.counter.as_ref()?.sources()[0].clone()))).next() {
        return Ok(known);
    }
    let counter = keeping_errno(|| Counters::open(&[event]));
    match counter.sources()[0].clone() {
        Source::Unavailable(reason) => Err(reason),
        source => {
            metrics.push(Metric { event, thread, counter: Some(counter), latest: AtomicU64::new(0) });
            THREAD_EXIT.watch_this_thread();
            Ok((metrics.len() - 1, source))
        }
    }
}

/// The count since the counter was added, scaled if it was multiplexed.
pub fn value(id: i32) -> Option<u64> {
    let metrics = METRICS.read().unwrap_or_else(PoisonError::into_inner);
    metrics.get(usize::try_from(id).ok()?).map(Metric::value)
}

pub fn close_all() {
    *METRICS.write().unwrap_or_else(PoisonError::into_inner) = Vec::new();
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    crate::guarded(|| {
        let mut metrics = METRICS.write().unwrap_or_else(PoisonError::into_inner);
        for metric in metrics.iter_mut().filter(|metric| metric.is_own()) {
            metric.value();
            metric.counter = None;
        }
    });
}
