//! Why a run has no launch records.

use std::io;

/// The text is stored with the run, and so names no path.
#[derive(Debug, thiserror::Error)]
pub enum Gap {
    #[error("calls are recorded only on Linux with glibc")]
    OtherSystem,
    #[error("the library cannot be preloaded from a TMPDIR with a blank, colon or dollar sign in its path")]
    SeparatorInPath,
    #[error("the library cannot be preloaded from a TMPDIR that is mounted noexec")]
    NoExecution,
    #[error("the library's folder in TMPDIR cannot be used: {0}")]
    Folder(io::ErrorKind),
    #[error("the preloaded library saw no CUDA call; the command may clear LD_PRELOAD or WCET_CALLS, or replay a log")]
    Silence,
    #[error("the note of a call was lost")]
    LostNote,
    #[error("several processes used the CUDA runtime at once, or one did after a fork")]
    Processes,
    #[error("several threads allocated, copied or launched at once, so the order of their calls is unknown")]
    Threads,
    #[error("the application called {0}, which is not recorded")]
    Unsupported(String),
    #[error("the application launched a kernel that it had not registered or configured")]
    UnknownLaunch,
    #[error("the application copied part of an array of unknown format")]
    UnknownArray,
    #[error("the application mapped host memory of unknown size")]
    UnknownMapping,
    #[error("the run wrote no PTX that gives the parameters of {0}")]
    NoParameters(String),
    #[error("the arguments of {0} do not fit the parameters in its PTX")]
    Arguments(String),
    #[error("the application made more than {0} calls")]
    TooMany(usize),
    #[error("the application made more than {0} launches; it may be waiting for a kernel's result")]
    EndlessPlan(usize),
    #[error("the application's buffers have more than {0} bytes")]
    TooLarge(u64),
    #[error("the application's buffers leave no room for a copy below 4 GiB")]
    NoStagingArea,
    #[error("the application has other buffers or variables than when they were captured")]
    OtherBuffers,
}

impl From<io::Error> for Gap {
    fn from(cause: io::Error) -> Self {
        Self::Folder(cause.kind())
    }
}
