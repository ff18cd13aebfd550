//! Derives a load's id from its event, so that a repeated event gets the same id.

use serde_json::json;

use super::caller::Upload;
use super::ledger::{Entry, Ledger, Name, UploadOrder, hash};
use crate::error::Result;
use crate::read::{Pinned, PinnedObject, S3Object};

pub(super) fn names_version(object: &S3Object) -> bool {
    object.version.as_ref().is_some_and(|version| version != "null")
}

/// The name of an event's load while its object cannot be opened. If the event names a version, that is also the
/// name once it can.
pub(super) fn name_of_unopened(entry: &Entry, named: &S3Object, upload: Option<&Upload>) -> Name {
    let identity = match upload {
        _ if names_version(named) => json!(named.version),
        Some(upload) => json!({"sequencer": upload.sequencer}),
        None => json!(null),
    };
    Name::load(&hash(&json!([entry.table(), entry.source, identity])))
}

/// Names the load, and sets its place among the uploads of its key.
pub(super) fn name_after_object(entry: &mut Entry, named: &S3Object, upload: Option<&Upload>) {
    entry.name = name_of_unopened(entry, named, upload);
    if let Pinned::Object(PinnedObject { version, e_tag, modified, .. }) = &entry.pinned {
        let identity = if version.is_some() { json!(version) } else { json!([e_tag, modified]) };
        entry.name.id = hash(&json!([entry.table(), entry.source, identity]));
        let upload = upload.filter(|upload| upload.e_tag.trim_matches('"') == e_tag.trim_matches('"'));
        entry.upload = Some(UploadOrder { sequencer: upload.map(|it| it.sequencer.clone()), modified: *modified });
    }
}

/// Renames the load if an earlier upload's load has its name. Returns whether the ledger already has this load.
pub(super) async fn resolve_name_clash(entry: &mut Entry, ledger: &Ledger) -> Result<bool> {
    let Some(namesake) = ledger.entry(&entry.name).await? else {
        return Ok(false);
    };
    let is_versioned = matches!(entry.pinned, Pinned::Object(PinnedObject { version: Some(_), .. }));
    match (&namesake.upload, &entry.upload) {
        // Without versions, only the sequencer tells apart two uploads of the same bytes in one second.
        (Some(first), Some(own)) if !is_versioned && first.is_before(own) => {
            entry.name.id = hash(&json!([entry.name.id, own.sequencer]));
            Ok(ledger.entry(&entry.name).await?.is_some())
        }
        _ => Ok(true),
    }
}
