//! Catches the panics of other crates' parsers, so that a damaged file fails with a message.

use std::cell::Cell;

thread_local! {
    static EXPECTS_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Calls a parser that panics on some input, and gives `None` if it did.
pub(crate) fn unless_it_panics<T>(call: impl FnOnce() -> T) -> Option<T> {
    EXPECTS_PANICS.set(true);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    EXPECTS_PANICS.set(false);
    outcome.ok()
}

/// Keeps those panics' messages off standard error. Only the binaries call it, as the panic hook is global.
pub(crate) fn silence_expected() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !EXPECTS_PANICS.get() {
            report(panic);
        }
    }));
}
