//! `riffle replay`

use std::collections::HashSet;

use serde_json::Value as Json;

use super::account::Account;
use super::counts::counted;
use super::output::{Exit, Stop, inert, print, remark};
use crate::aws::FailureQueue;
use crate::lambda::{objects_in, without_failure_record};
use crate::read::Source;

/// A message is deleted only after Lambda has taken its event, so a stop can repeat an event and never lose one.
pub(super) async fn run(account: Account) -> Result<Exit, Stop> {
    let Some((url, function)) = account.output("FailureQueue").zip(account.output("Function")) else {
        return Err(Stop::usage("riffle replay needs --stack, whose failure queue it empties"));
    };
    let queue = FailureQueue::new(&account.clients, url, function);
    let began_at = account.clients.clock.now();
    let mut sent = 0;
    let mut left = HashSet::new();
    loop {
        let mut messages = queue.receive().await?;
        messages.retain(|message| !left.contains(&message.message_id));
        if messages.is_empty() {
            break;
        }
        for message in messages {
            let why_left = match serde_json::from_str(&message.body) {
                // An event that has failed again must not be sent round for ever.
                Ok(_) if message.sent_at > began_at => "it came after this command began",
                Ok(record) => {
                    let event = without_failure_record(record);
                    queue.invoke(&event.to_string()).await?;
                    queue.delete(&message).await?;
                    print(&inert(&format!("Sent again: {}", subject_of(&event))))?;
                    sent += 1;
                    continue;
                }
                Err(_) => "it is not JSON",
            };
            remark(&format!("message {} stays in the queue, as {why_left}", message.message_id));
            left.insert(message.message_id);
        }
    }
    match (sent, left.len()) {
        (0, 0) => remark("the failure queue has no events"),
        _ => remark(&format!("{} sent again; riffle status shows their loads", counted(sent, "event"))),
    }
    Ok(if left.is_empty() { Exit::Success } else { Exit::Failed })
}

fn subject_of(event: &Json) -> String {
    let addresses = Vec::from_iter(objects_in(event).into_iter().map(|object| Source::S3(object).to_string()));
    if addresses.is_empty() { "an event that names no object".to_owned() } else { addresses.join(", ") }
}
