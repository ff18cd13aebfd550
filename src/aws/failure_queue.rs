//! A stack's failure queue, and the function whose events it holds.

use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::InvocationType;
use aws_sdk_sqs::types::{Message, MessageSystemAttributeName};

use super::call::Call;
use super::clients::Clients;
use super::clock::Timestamp;
use crate::error::Result;

/// A long poll asks all of the queue's servers, so that no answer is empty by chance.
const WAIT_SECONDS: i32 = 2;
const MESSAGES_AT_ONCE: i32 = 10;

pub(crate) struct FailureQueue {
    clients: Clients,
    sqs: aws_sdk_sqs::Client,
    lambda: aws_sdk_lambda::Client,
    url: String,
    function: String,
}

pub(crate) struct FailedEvent {
    pub(crate) message_id: String,
    pub(crate) body: String,
    pub(crate) sent_at: Timestamp,
    receipt: String,
}

impl FailureQueue {
    pub(crate) fn new(clients: &Clients, url: String, function: String) -> Self {
        let sqs = aws_sdk_sqs::Client::new(&clients.config);
        let lambda = aws_sdk_lambda::Client::new(&clients.config);
        Self { clients: clients.clone(), sqs, lambda, url, function }
    }

    /// The next few messages. Each comes again after the queue's visibility timeout, unless it is deleted.
    pub(crate) async fn receive(&self) -> Result<Vec<FailedEvent>> {
        let request = self
            .sqs
            .receive_message()
            .queue_url(&self.url)
            .max_number_of_messages(MESSAGES_AT_ONCE)
            .wait_time_seconds(WAIT_SECONDS)
            .message_system_attribute_names(MessageSystemAttributeName::SentTimestamp);
        let call = self.call_on_queue("sqs:ReceiveMessage");
        let output = self.clients.retry(|| call.send(request.clone().send())).await?;
        let events = output.messages.into_iter().flatten().map(failed_event).collect::<Option<_>>();
        Ok(events.ok_or_else(|| call.misbehaved("a message with no id, body or receipt"))?)
    }

    /// Invokes the function without waiting for it, so that an event that fails again gets its retries and comes back.
    pub(crate) async fn invoke(&self, payload: &str) -> Result<()> {
        let request = self.lambda.invoke().function_name(&self.function).invocation_type(InvocationType::Event);
        let request = request.payload(Blob::new(payload));
        let call = Call { action: "lambda:InvokeFunction", resource: format!("function {}", self.function) };
        self.clients.retry(|| call.send(request.clone().send())).await?;
        Ok(())
    }

    pub(crate) async fn delete(&self, event: &FailedEvent) -> Result<()> {
        let request = self.sqs.delete_message().queue_url(&self.url).receipt_handle(&event.receipt);
        let call = self.call_on_queue("sqs:DeleteMessage");
        self.clients.retry(|| call.send(request.clone().send())).await?;
        Ok(())
    }

    fn call_on_queue(&self, action: &'static str) -> Call {
        Call { action, resource: format!("queue {}", self.url) }
    }
}

fn failed_event(message: Message) -> Option<FailedEvent> {
    let attribute = message.attributes().and_then(|all| all.get(&MessageSystemAttributeName::SentTimestamp));
    let sent_at = Timestamp(attribute.and_then(|millis| millis.parse().ok()).unwrap_or_default());
    Some(FailedEvent {
        message_id: message.message_id?,
        body: message.body?,
        sent_at,
        receipt: message.receipt_handle?,
    })
}
