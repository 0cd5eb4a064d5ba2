//! The simulator that an application started from here would load.

use super::{Probe, Version};
use crate::campaign::Runtime;

fn examine(judge: impl FnOnce(Runtime) -> Result<String, String>) -> Probe {
    match Runtime::find() {
        Ok(runtime) => Probe { version: Version::parse(&runtime.version), outcome: judge(runtime) },
        Err(cause) => Probe { version: None, outcome: Err(cause.to_string()) },
    }
}

pub fn probe() -> Probe {
    examine(|runtime| Ok(runtime.name))
}

pub fn probe_tracing() -> Probe {
    examine(|runtime| runtime.lacking_trace().map_or(Ok("the scheduler trace is built in".into()), Err))
}
