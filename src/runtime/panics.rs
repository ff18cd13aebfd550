//! Turns the panics of other crates' parsers into refusals.

use std::cell::Cell;

thread_local! {
    static EXPECTS_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// For a call into a parser that meets some input with a panic.
pub(crate) fn unless_it_panics<T>(call: impl FnOnce() -> T) -> Option<T> {
    EXPECTS_PANICS.set(true);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    EXPECTS_PANICS.set(false);
    outcome.ok()
}

/// Only the binaries do so, as the hook is the whole process's.
pub(crate) fn silence_expected() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !EXPECTS_PANICS.get() {
            report(panic);
        }
    }));
}
