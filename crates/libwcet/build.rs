//! Link options of the shared library.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Threads that end after a `dlclose` still run the library's handlers.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-soname,libwcet.so");
    }
}
