//! Dropping the scheduler trace's records before they are formatted. Of dozens for each issue, `wcet` reads two.
//!
//! The simulator prints a record with two calls on one thread: [`PREFIX`], and then a body. Both are held back. When
//! a body says that a warp has issued, it is printed together with the record that named the instruction, as the
//! simulator would have printed them. Every other call goes on to the C library with its registers as they were.

#![cfg(target_arch = "x86_64")]
#![expect(unsafe_code, reason = "printf is a foreign interface, and stable Rust cannot define a variadic function")]

use crate::system::Hidden;
use std::arch::naked_asm;
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr;

const PREFIX: &CStr = c"GPGPU-Sim Cycle %llu: %s - Core %d - Scheduler %d - ";
const VALID: &CStr = c"Warp (warp_id %u, dynamic_warp_id %u) has valid instruction (%s)\n";
const ISSUED: &CStr = c"Warp (warp_id %u, dynamic_warp_id %u) issued %u instructions\n";
/// The simulator cuts an instruction's text to this.
const TEXT_BYTES: usize = 1024;

type Printf = unsafe extern "C" fn(*const c_char, ...) -> c_int;

static PRINTF: Hidden = Hidden::new("printf");
static CHECKED_PRINTF: Hidden = Hidden::new("__printf_chk");
static PUTS: Hidden = Hidden::new("puts");

unsafe extern "C" {
    fn strcmp(a: *const c_char, b: *const c_char) -> c_int;
}

/// What one thread has held back.
struct Held {
    /// The arguments of a prefix whose body is yet to come.
    prefix: Option<[usize; 4]>,
    /// The prefix and the warp of the latest valid instruction, until that is printed, and its text.
    valid: Option<([usize; 4], [usize; 2])>,
    text: [u8; TEXT_BYTES + 1],
}

// It has no destructor, so it still works in the application's exit handlers.
thread_local! {
    static HELD: RefCell<Held> = const { RefCell::new(Held { prefix: None, valid: None, text: [0; TEXT_BYTES + 1] }) };
}

impl Held {
    /// Whether a call is part of a record, and so is dealt with.
    ///
    /// # Safety
    /// `format` is a C string, and `arguments` start with the integers and pointers that it asks for.
    unsafe fn take(&mut self, format: *const c_char, arguments: [usize; 4]) -> bool {
        // SAFETY: both are C strings.
        let is = |known: &CStr| unsafe { strcmp(format, known.as_ptr()) } == 0;
        let Some(prefix) = self.prefix.take() else {
            self.prefix = is(PREFIX).then_some(arguments);
            return self.prefix.is_some();
        };
        let [warp, dynamic_warp, last, _] = arguments;
        if is(VALID) {
            // SAFETY: this format's third argument is a C string.
            let text = unsafe { CStr::from_ptr(last as *const c_char) }.to_bytes();
            let length = text.len().min(TEXT_BYTES);
            self.text[..length].copy_from_slice(&text[..length]);
            self.text[length] = 0;
            self.valid = Some((prefix, [warp, dynamic_warp]));
        } else if is(ISSUED) {
            if let Some((prefix, [warp, dynamic_warp])) = self.valid.take() {
                // SAFETY: these are the record's own arguments, with a copy of its text.
                unsafe { print(prefix, VALID, [warp, dynamic_warp, self.text.as_ptr() as usize]) };
            }
            // SAFETY: the same.
            unsafe { print(prefix, ISSUED, [warp, dynamic_warp, last]) };
        }
        true
    }
}

/// # Safety
/// The arguments are those that [`PREFIX`] and `body` ask for.
unsafe fn print([cycle, stream, core, scheduler]: [usize; 4], body: &CStr, [first, second, third]: [usize; 3]) {
    // SAFETY: the caller's promise. Integers of all sizes and pointers are passed in the same registers.
    unsafe {
        let printf = transmute::<*mut c_void, Printf>(PRINTF.address());
        printf(PREFIX.as_ptr(), cycle, stream, core, scheduler);
        printf(body.as_ptr(), first, second, third);
    }
}

/// The function that a call goes on to, or null if it has been dealt with. `FORMAT` says which register has that.
unsafe extern "C" fn destination<const FORMAT: usize>(registers: &[usize; 6]) -> *mut c_void {
    let format = registers[FORMAT] as *const c_char;
    let arguments = std::array::from_fn(|index| registers[FORMAT + 1 + index]);
    // SAFETY: it is a call of printf. A signal handler that interrupts another such call finds the state borrowed.
    let take = |held: &RefCell<Held>| held.try_borrow_mut().is_ok_and(|mut own| unsafe { own.take(format, arguments) });
    match !format.is_null() && HELD.with(take) {
        true => ptr::null_mut(),
        false => [&PRINTF, &CHECKED_PRINTF][FORMAT].address(),
    }
}

/// Defines a variadic function that asks [`destination`] where to go, and jumps there as if it had not been called.
macro_rules! variadic {
    ($name:ident, $format:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            // These are all registers that can hold an argument. The pushes leave the stack aligned to 16 bytes.
            naked_asm!(
                ".cfi_startproc",
                ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi", r"push \register", ".cfi_adjust_cfa_offset 8", ".endr",
                "mov rdi, rsp",
                "sub rsp, 128", ".cfi_adjust_cfa_offset 128",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", r"movups [rsp + 16 * \n], xmm\n", ".endr",
                "call {destination}",
                "mov r11, rax",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", r"movups xmm\n, [rsp + 16 * \n]", ".endr",
                "add rsp, 128", ".cfi_adjust_cfa_offset -128",
                ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax", r"pop \register", ".cfi_adjust_cfa_offset -8", ".endr",
                "test r11, r11",
                "jz 2f",
                "jmp r11",
                "2: ret",
                ".cfi_endproc",
                destination = sym destination::<$format>,
            )
        }
    };
}

variadic!(printf, 0);
// With _FORTIFY_SOURCE, the compiler calls this in its place.
variadic!(__printf_chk, 1);

/// The compiler turns a body without arguments into a call of this.
#[unsafe(no_mangle)]
unsafe extern "C" fn puts(line: *const c_char) -> c_int {
    let is_body = HELD.with(|held| held.try_borrow_mut().is_ok_and(|mut own| own.prefix.take().is_some()));
    // SAFETY: the C library's function has this signature.
    if is_body {
        0
    } else {
        unsafe { transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> c_int>(PUTS.address())(line) }
    }
}
