//! Opens what a new load reads, and notes in its entry what was found.

use super::attempt::Task;
use super::ending::Ending;
use super::input::Input;
use super::ledger::{Entry, NamedList};
use super::writing::Prefetched;
use crate::aws::Clients;
use crate::error::Result;
use crate::read::{Body, Opened, Pinned};

/// What came of opening a new load's input.
pub(super) struct Opening {
    pub(super) task: Task,
    pub(super) is_under_kms: bool,
}

pub(super) async fn open(clients: &Clients, input: Input, entry: &mut Entry) -> Opening {
    let is_marker_under_kms = matches!(&input, Input::Marked { marker, .. } if marker.is_under_kms);
    let table = entry.table().to_owned();
    let (description, pinned) = tokio::join!(clients.describe_table(&table), pin(clients, input, entry));
    match pinned {
        Ok(prefetched) => Opening {
            is_under_kms: is_marker_under_kms || prefetched.body.as_ref().is_some_and(Body::is_under_kms),
            task: Task::Write(Prefetched { description: Some(Box::new(description)), ..prefetched }),
        },
        Err(failure) => Opening { task: Task::End(Ending::Failed(failure)), is_under_kms: false },
    }
}

async fn pin(clients: &Clients, input: Input, entry: &mut Entry) -> Result<Prefetched> {
    let list = match input {
        Input::File(source) => {
            entry.file_name = source.name();
            let Opened { pinned, body } = source.open(clients).await?;
            entry.pinned = pinned;
            return Ok(Prefetched { body: Some(body), ..Prefetched::default() });
        }
        Input::Pipe(pipe) => {
            entry.file_name = pipe.source.name();
            return Ok(Prefetched { body: Some(pipe.open()?.body), ..Prefetched::default() });
        }
        Input::Refused(_, failure) => return Err(failure),
        Input::Files { list, .. } => list,
        Input::Marked { marker, list } => {
            entry.pinned = Pinned::Object(marker.object);
            list
        }
    };
    let list = NamedList::new(list?, entry.table())?;
    entry.list = Some(list.note.clone());
    Ok(Prefetched { list: Some(list), ..Prefetched::default() })
}
