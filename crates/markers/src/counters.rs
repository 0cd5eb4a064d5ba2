//! One thread's perf_event group: opened once, and read with one system call.

use crate::events::Event;
use crate::format::{COUNTERS, Reading, Source};
use crate::system;
use perf_event::events::Software;
use perf_event::{Builder, Counter, ReadFormat};
use std::io;

/// The counters of the thread that opened them.
pub struct Counters {
    /// The leader comes first.
    group: Vec<Counter>,
    sources: Vec<Source>,
    /// Whether a read gives a list of values. The kernel allocates for that, so it is asked for
    /// only where there can be several members.
    is_list: bool,
}

impl Counters {
    /// Opens what it can of `events`, of which there are at most [`COUNTERS`].
    pub fn open(events: &[Event]) -> Self {
        let events = &events[..events.len().min(COUNTERS)];
        let is_list = events.iter().filter(|&&event| event != Event::TASK_CLOCK).count() > 1;
        let mut own = Self { group: Vec::new(), sources: Vec::new(), is_list };
        own.sources = events.iter().map(|&event| own.add(event)).collect();
        // task-clock needs a group to be the time of.
        if own.group.is_empty()
            && own.sources.contains(&Source::Enabled)
            && let Err(error) = own.join(Event::TASK_CLOCK, false)
        {
            own.give_up(&Event::TASK_CLOCK.refusal(&error));
        }
        // A member that joins a running group may count nothing until the next context switch.
        if let Some(Err(error)) = own.group.first_mut().map(Counter::enable_group) {
            own.give_up(&format!("the group cannot be started: {error}"));
        }
        own
    }

    fn add(&mut self, event: Event) -> Source {
        if event == Event::TASK_CLOCK {
            return Source::Enabled;
        }
        // Switches and migrations happen in the kernel, so without it their counters stay at 0.
        match self.join(event, true) {
            Ok(()) => Source::Group,
            Err(_) if event == Event::CONTEXT_SWITCHES => Source::Rusage,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && event != Event::MIGRATIONS => {
                match self.join(event, false) {
                    Ok(()) => Source::GroupUserOnly,
                    Err(error) => Source::Unavailable(event.refusal(&error)),
                }
            }
            Err(error) => Source::Unavailable(event.refusal(&error)),
        }
    }

    fn join(&mut self, event: Event, with_kernel: bool) -> io::Result<()> {
        let mut builder = Builder::new(Software::DUMMY);
        (builder.attrs_mut().type_, builder.attrs_mut().config) = (event.family, event.config);
        let list = if self.is_list { ReadFormat::GROUP } else { ReadFormat::empty() };
        // The builder's own method would add each member's ID to a list.
        builder.attrs_mut().read_format =
            (ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING | list).bits();
        builder.exclude_kernel(!with_kernel).exclude_hv(!with_kernel);
        let counter = match self.group.first_mut() {
            Some(leader) => builder.enabled(true).build_with_group(leader)?,
            None => builder.build()?,
        };
        self.group.push(counter);
        Ok(())
    }

    fn give_up(&mut self, reason: &str) {
        self.group.clear();
        for source in &mut self.sources {
            if !matches!(source, Source::Rusage | Source::Unavailable(_)) {
                *source = Source::Unavailable(reason.into());
            }
        }
    }

    /// The source of each event, in the order given.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Reads the clock and all counters. [`Source::Rusage`] is that of the calling thread.
    #[inline]
    pub fn read(&self) -> Reading {
        // A list is its length, the two times and the values. A single value precedes the times.
        let mut words = [0; 3 + COUNTERS];
        let (length, mut next) = if self.is_list { (3 + self.group.len(), 3) } else { (3, 0) };
        let time = system::now();
        let is_counted = self.group.first().is_none_or(|leader| system::read_words(leader, &mut words[..length]));
        let mut reading = Reading { time, is_counted, enabled: words[1], running: words[2], values: [0; COUNTERS] };
        for (value, source) in reading.values.iter_mut().zip(&self.sources) {
            match source {
                Source::Group | Source::GroupUserOnly => (*value, next) = (words[next], next + 1),
                Source::Enabled => *value = words[1],
                Source::Rusage => match system::context_switches() {
                    Some(switches) => *value = switches,
                    None => reading.is_counted = false,
                },
                Source::Unavailable(_) => {}
            }
        }
        reading
    }
}
