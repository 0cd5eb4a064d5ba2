//! The calls into the C library.

#![expect(unsafe_code, reason = "the standard library has none of these calls")]

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

/// `CLOCK_MONOTONIC` in nanoseconds, which is the clock of `perf record -k mono`.
#[inline]
pub(crate) fn now() -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Fills `words` with one `read`, and says whether that worked. The C library's own function
/// would be a cancellation point.
#[inline]
pub(crate) fn read_words(file: &impl AsRawFd, words: &mut [u64]) -> bool {
    let bytes = size_of_val(words);
    // SAFETY: the buffer has that many bytes, and any bytes make a `u64`.
    unsafe { libc::syscall(libc::SYS_read, file.as_raw_fd(), words.as_mut_ptr(), bytes) == bytes as libc::c_long }
}

/// The calling thread's voluntary and involuntary context switches.
pub(crate) fn context_switches() -> Option<u64> {
    let mut usage = libc::rusage::default();
    // SAFETY: the pointer is to an rusage.
    let status = unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
    (status == 0).then_some(usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64)
}

/// The kernel's number for the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Whether the process has privileges that whoever set its environment lacks.
pub(crate) fn is_set_id() -> bool {
    // SAFETY: any key is allowed.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Runs `work` and restores `errno`, which the application may be about to read.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is the calling thread's, and lives as long as it.
    let (location, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *location = before };
    result
}

/// Runs `work` with `pthread_cancel` put off, since that would unwind through Rust and abort.
pub(crate) fn uncancelled<T>(work: impl FnOnce() -> T) -> T {
    const DISABLE: c_int = 1;
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
    }
    let mut state = DISABLE;
    // SAFETY: the state is valid, and the pointer is to an integer.
    unsafe { pthread_setcancelstate(state, &mut state) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

/// Registers functions for the process's exit and for the child of a `fork`.
pub(crate) fn watch_process(at_exit: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: both are plain functions, and the shared library is never unloaded.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_child));
    }
}

/// Lets the library that `wcet host` preloads mark launches and waits, if it is there. `runtime/host.rs` has its side.
pub(crate) fn attach_to_preloaded_library() {
    type Recorder = unsafe extern "C" fn(u8, *const u8, usize) -> bool;
    unsafe extern "C" fn recorder(tag: u8, name: *const u8, length: usize) -> bool {
        // SAFETY: that library passes the parts of a slice.
        crate::threads::record_call(tag, unsafe { std::slice::from_raw_parts(name, length) })
    }
    // SAFETY: the name is a C string, and a function of that name has this signature. A null pointer is `None`.
    let attach: Option<extern "C" fn(Recorder)> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"wcet_attach".as_ptr())) };
    attach.into_iter().for_each(|attach| attach(recorder));
}

/// A function that runs when a thread ends. Unlike a Rust thread-local's destructor it does not
/// run at `exit`, so exit handlers can still use what it would release.
pub struct ThreadExit {
    key: OnceLock<Option<libc::pthread_key_t>>,
    run: extern "C" fn(*mut c_void),
}

impl ThreadExit {
    /// Registers nothing yet.
    pub const fn new(run: extern "C" fn(*mut c_void)) -> Self {
        Self { key: OnceLock::new(), run }
    }

    /// Has the function run when the calling thread ends.
    pub fn watch_this_thread(&self) {
        let create = || {
            let mut key = 0;
            // SAFETY: the pointer is to a key, and the destructor ignores its argument.
            (unsafe { libc::pthread_key_create(&mut key, Some(self.run)) } == 0).then_some(key)
        };
        if let Some(key) = *self.key.get_or_init(create) {
            // SAFETY: the key exists. The value only has to differ from null.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
    }
}
