//! Gives each thread its recorder, and finishes it when the thread or the process ends.

use crate::format::MarkerKind;
use crate::recorder::{Recorder, Settings};
use crate::system::{self, ThreadExit};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

type Shared = Arc<Mutex<Recorder>>;

/// The threads of one process. The child of a `fork` takes the next in the chain, since the
/// recorders that it inherits are its parent's, and their locks may be held for ever.
#[derive(Default)]
struct Process {
    threads: Mutex<Threads>,
    child: OnceLock<Box<Process>>,
}

#[derive(Default)]
struct Threads {
    recorders: Vec<Shared>,
    is_exiting: bool,
}

static RECORDING: OnceLock<Option<(Settings, Process)>> = OnceLock::new();
static THREAD_EXIT: ThreadExit = ThreadExit::new(at_thread_exit);

thread_local! {
    /// It has no destructor, so that markers still work in exit handlers.
    static OWN: ManuallyDrop<RefCell<Option<Shared>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    /// Whether the thread is in a kernel region that the application has marked.
    static IS_IN_REGION: Cell<bool> = const { Cell::new(false) };
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn this_process() -> Option<&'static Process> {
    let (_, first) = RECORDING.get()?.as_ref()?;
    std::iter::successors(Some(first), |process| process.child.get().map(|child| &**child)).last()
}

/// Runs `work` on the thread's recorder, unless it has interrupted such work, as a signal handler
/// or a marker inside `malloc` can.
#[inline]
fn exclusively(work: impl FnOnce(&mut Option<Shared>)) {
    if !IS_BUSY.replace(true) {
        system::keeping_errno(|| OWN.with(|own| work(&mut own.borrow_mut())));
        IS_BUSY.set(false);
    }
}

pub fn record(kind: MarkerKind, name: &[u8]) {
    if matches!(RECORDING.get(), Some(None)) {
        return;
    }
    if matches!(kind, MarkerKind::KernelBegin | MarkerKind::KernelEnd) {
        IS_IN_REGION.set(kind == MarkerKind::KernelBegin);
    }
    exclusively(|own| {
        if own.is_none() {
            *own = start_thread();
        }
        if let Some(recorder) = own {
            lock(recorder).record(kind, name);
        }
    });
}

/// Records a marker of the library that `wcet host` preloads, unless the application's own region stands for it.
pub(crate) fn record_call(tag: u8, name: &[u8]) -> bool {
    let kind = MarkerKind::of(tag).filter(|_| !IS_IN_REGION.get());
    kind.inspect(|&kind| record(kind, name)).is_some()
}

#[cold]
fn start_thread() -> Option<Shared> {
    let start_process = || {
        let settings = Settings::from_environment()?;
        system::watch_process(at_exit, in_child);
        system::attach_to_preloaded_library();
        Some((settings, Process::default()))
    };
    let (settings, _) = RECORDING.get_or_init(start_process).as_ref()?;
    // Under the lock, the process cannot exit between the thread's first record and its entry here.
    let mut threads = lock(&this_process()?.threads);
    let mut recorder = Recorder::start(settings);
    if threads.is_exiting {
        recorder.finish();
    }
    let recorder = Arc::new(Mutex::new(recorder));
    threads.recorders.push(recorder.clone());
    THREAD_EXIT.watch_this_thread();
    Some(recorder)
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    exclusively(|own| {
        if let Some((recorder, process)) = own.take().zip(this_process()) {
            lock(&recorder).finish();
            lock(&process.threads).recorders.retain(|other| !Arc::ptr_eq(other, &recorder));
            system::uncancelled(|| drop(recorder));
        }
    });
}

extern "C" fn at_exit() {
    exclusively(|_| {
        if let Some(process) = this_process() {
            let mut threads = lock(&process.threads);
            threads.is_exiting = true;
            threads.recorders.iter().for_each(|recorder| lock(recorder).finish());
        }
    });
}

extern "C" fn in_child() {
    if let Some(parent) = this_process() {
        parent.child.get_or_init(Box::default);
    }
    exclusively(|own| *own = None);
}
