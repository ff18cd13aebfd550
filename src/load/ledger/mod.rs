//! What is known of each load, kept in the work bucket and changed only by conditional writes.
//!
//! | Key | Holds |
//! |---|---|
//! | `ledger/loads/<id>.json` | A load's entry |
//! | `ledger/sources/<hash>/<time>-<id>` | A marker for each load of one source, the latest first |
//! | `ledger/shares/<id>/<name>.json` | The entry of one worker's share of a load |
//! | `ledger/lists/<hash>/<hash>.json` | The files of a load of several |
//! | `ledger/waiting/<hash>.json` | An uploaded file that waits for its marker |
//! | `ledger/uploads/<hash>.json` | The order of the loads of one object key |
//! | `ledger/exports/<hash>.json` | How far one table's exports have been applied to another |
//! | `ledger/mirrors/<hash>.json` | Whose turn it is among the mirrors of one table and scope, and which last wrote |
//! | `ledger/holds/<id>/<attempt>-<time>` | A marker for each comparison, and the names of its old items' values |
//! | `undo/<id>/0000-erased-<id>.json` | The keys that an erasure has removed since that load read the table |
//! | `ledger/prepared/<id>.json` | Until when the values that prepared files name must be kept |
//! | `ledger/loans/<hash>/<id>` | A marker for each load whose file points to values that another stored |
//! | `ledger/collecting/<hash>/<id>` | A marker for each `gc` that is deleting a load's values |
//! | `ledger/outbox/<id>-<end>.json` | The report of a load whose end is still to be published |
//! | `ledger/active/<hash>/<id>.<holder>` | A marker for each unfinished load of a table, and each worker |
//!
//! Later releases read all of these. A change that an older file would not fit takes a new `VERSION`.

mod entries;
mod entry;
mod erasures;
mod exports;
mod holds;
mod lease;
mod lists;
mod loans;
mod markers;
mod mirrors;
mod name;
mod outbox;
mod reports;
mod retention;
mod sources;
mod store;
mod stored;
mod undo_data;
mod unknown;
mod uploads;
mod waiting;

pub(crate) use entry::{Entry, ListNote, UploadOrder, abandoned_for};
pub(crate) use exports::{ExportStep, Rejected, order_export};
pub(crate) use holds::Held;
pub(crate) use lease::{Claim, Decision, Holder, Lease, TAKEN_OVER};
pub(crate) use lists::NamedList;
pub(crate) use loans::Loan;
pub(crate) use mirrors::Turn;
pub(crate) use name::{Name, hash};
pub(crate) use retention::Retention;
pub(crate) use store::Ledger;
pub(crate) use uploads::InLine;
pub(crate) use waiting::WaitingFile;

#[cfg(test)]
mod tests;
