//! Writes to the controller's log, or to standard error in a native test. The host limits how much it takes.

pub fn debug(message: &str) {
    write("debug", message);
}

pub fn info(message: &str) {
    write("info", message);
}

pub fn warn(message: &str) {
    write("warn", message);
}

pub fn error(message: &str) {
    write("error", message);
}

fn write(level: &str, message: &str) {
    if cfg!(target_arch = "wasm32") {
        crate::bindings::berth::policy::host::log(level, message);
    } else {
        eprintln!("{level}: {message}");
    }
}
