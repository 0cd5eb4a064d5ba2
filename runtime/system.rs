//! What the library needs of the C library: the functions that it hides, and `errno`.

#![expect(unsafe_code, reason = "the dynamic loader and errno are foreign interfaces")]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::io::Write;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
const SIGKILL: c_int = 9;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
/// The status with which the loader ends a process that calls an undefined function.
const UNDEFINED_SYMBOL: c_int = 127;

/// The start of `struct dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    base: usize,
    path: *const c_char,
}

type Visitor = unsafe extern "C" fn(&LoadedObject, usize, &mut Vec<CString>) -> c_int;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dl_iterate_phdr(visit: Visitor, paths: *mut c_void) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    safe fn _exit(status: c_int) -> !;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn fflush(stream: *mut c_void) -> c_int;
}

/// Ends the application and any script around it at once, so that no exit handler runs. `wcet` gives each
/// run a process group of its own.
pub fn end_process_group() -> ! {
    // SAFETY: a null stream stands for all, among them the one that holds the simulator's statistics.
    unsafe { fflush(ptr::null_mut()) };
    kill(0, SIGKILL);
    _exit(1)
}

/// Has a function run when the process exits.
pub fn at_exit(handler: extern "C" fn()) {
    atexit(handler);
}

/// Loads a library for good, and finds a function in it.
pub fn function_in(library: &OsStr, name: &CStr) -> Option<NonNull<c_void>> {
    let path = CString::new(library.as_encoded_bytes()).ok()?;
    // SAFETY: both are C strings, and the handle comes from `dlopen`.
    unsafe { NonNull::new(dlsym(NonNull::new(dlopen(path.as_ptr(), RTLD_LAZY))?.as_ptr(), name.as_ptr())) }
}

/// Does `work`, unseen by an application that looks at `errno`.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: each thread's `errno` lives as long as the thread.
    let errno = unsafe { __errno_location().read() };
    let result = work();
    // SAFETY: the same.
    unsafe { __errno_location().write(errno) };
    result
}

/// The runtime's function that a wrapper of the same name hides.
pub struct Hidden {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Hidden {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// If the runtime lacks the function, the process ends as it would have without the wrapper.
    pub fn address(&self) -> *mut c_void {
        let known = NonNull::new(self.address.load(Ordering::Acquire));
        let Some(address) = known.or_else(|| keeping_errno(|| find(&CString::new(self.name).ok()?))) else {
            let _ = writeln!(std::io::stderr(), "symbol lookup error: undefined symbol: {}", self.name);
            _exit(UNDEFINED_SYMBOL)
        };
        self.address.store(address.as_ptr(), Ordering::Release);
        address.as_ptr()
    }
}

fn find(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string, and the handle is `RTLD_NEXT` or comes from `dlopen`.
    let symbol = |handle| NonNull::new(unsafe { dlsym(handle, name.as_ptr()) });
    // SAFETY: the path is a C string, and nothing new is loaded. The handle keeps the function in place.
    let open = |path: CString| NonNull::new(unsafe { dlopen(path.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) });
    // `RTLD_NEXT` does not reach a runtime that came with a plug-in, such as a Python extension.
    symbol(RTLD_NEXT).or_else(|| loaded_runtimes().into_iter().filter_map(open).find_map(|open| symbol(open.as_ptr())))
}

fn loaded_runtimes() -> Vec<CString> {
    unsafe extern "C" fn visit(object: &LoadedObject, _size: usize, paths: &mut Vec<CString>) -> c_int {
        // SAFETY: the loader gives each object's path as a C string.
        let path = unsafe { CStr::from_ptr(object.path) };
        if path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libcudart")) {
            paths.push(path.into());
        }
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: `visit` gets `paths`, which nothing else uses meanwhile.
    unsafe { dl_iterate_phdr(visit, (&raw mut paths).cast()) };
    paths
}
