//! A process's clients: each call passes the fault injector and the monitor on its way to a fake.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use aws_config::SdkConfig;
use futures::{StreamExt, stream};

use super::fakes::TABLE;
use super::faults::Fault;
use super::feed::EXPIRES;
use super::monitor::describe;
use super::process::{Process, Service};
use super::world::State;
use crate::aws::{
    BatchAnswer, CallError, CallErrorKind, Capacity, Clients, Fetched, GetRequest, KeyRange, Listing, Notifier,
    ObjectStore, Page, PageRequest, Precondition, PutOptions, TableStore, Timestamp, Timing, WriteAnswer,
};
use crate::model::{Item, ItemWrite, Metadata, Object, Schema, VALUES, Value};

pub(super) fn clients_of(process: &Arc<Process>) -> Clients {
    Clients {
        objects: process.clone(),
        tables: process.clone(),
        notifier: process.clone(),
        clock: process.clone(),
        machine: process.clone(),
        timing: Timing::default(),
        config: Arc::new(SdkConfig::builder().build()),
    }
}

impl Process {
    async fn call_s3<T: Send + 'static>(
        &self,
        method: &str,
        (bucket, key): (&str, &str),
        carry_out: impl FnOnce(&mut State, &str, &str, Timestamp) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        self.wait_while_frozen().await;
        let what = format!("{method} {key}");
        let bucket = bucket.to_owned();
        let key = key.to_owned();
        self.call(Service::S3, what, move |state, now| carry_out(state, &bucket, &key, now)).await
    }

    /// Sends writes to the table. Throttling is an answer, and no error.
    async fn call_to_write(
        &self,
        writes: &[&ItemWrite],
        items: Vec<Item>,
        carry_out: impl FnOnce(&mut State, &[Item]) -> Result<WriteAnswer, CallError> + Send + 'static,
    ) -> Result<WriteAnswer, CallError> {
        let what = format!("writes {}", items.iter().map(describe).collect::<Vec<_>>().join(" "));
        let sent_at = self.world.now();
        let night = {
            let State { monitor, objects, table, .. } = &mut *self.world.lock();
            monitor.write_sent(self.number, &items);
            let night = monitor.night_of(self.number);
            monitor
                .breaches
                .extend(night.as_ref().and_then(|it| monitor.nights.write_sent(it, writes, objects, table)));
            night
        };
        let watched = move |state: &mut State, _| {
            let answer = carry_out(state, &items);
            let State { monitor, objects, table, .. } = state;
            monitor.write_arrived(&items, sent_at, answer.is_ok(), objects, table);
            monitor.breaches.extend(night.and_then(|night| monitor.nights.write_arrived(&night)));
            answer
        };
        let answer = self.call(Service::DynamoDb, what, watched).await;
        self.wait_while_frozen().await;
        match answer {
            Err(error) if error.kind == CallErrorKind::Throttled => Ok(WriteAnswer {
                throttled: writes.iter().map(|write| write.key.clone()).collect(),
                ..Default::default()
            }),
            answer => answer,
        }
    }
}

#[async_trait]
impl ObjectStore for Process {
    async fn get(&self, request: GetRequest<'_>) -> Result<Fetched, CallError> {
        let range = request.range;
        let version = request.version.map(str::to_owned);
        let if_match = request.if_match.map(str::to_owned);
        let get = move |state: &mut State, bucket: &str, key: &str, now| {
            let request = GetRequest { bucket, key, version: version.as_deref(), if_match: if_match.as_deref(), range };
            Ok((state.objects.get(request)?, now))
        };
        let (found, answered) = self.call_s3("GET", (request.bucket, request.key), get).await?;
        let mut chunks = vec![Ok(found.body.clone())];
        if self.meets(Fault::Refusal) && !found.body.is_empty() {
            let cut = self.world.lock().random.usize(..found.body.len());
            chunks = vec![Ok(found.body.slice(..cut)), Err(io::Error::other("the download was cut"))];
        }
        Ok(Fetched {
            e_tag: Some(found.e_tag),
            is_under_kms: false,
            version: found.id,
            modified: found.modified.seconds(),
            answered: Some(answered.seconds()),
            length: Some(found.body.len() as u64),
            range_start: range.map(|range| range.first),
            body: stream::iter(chunks).boxed(),
        })
    }

    async fn head(&self, bucket: &str, key: &str) -> Result<Metadata, CallError> {
        let head =
            |state: &mut State, bucket: &str, key: &str, _| Ok(state.objects.current(bucket, key)?.metadata.clone());
        self.call_s3("HEAD", (bucket, key), head).await
    }

    async fn put(&self, bucket: &str, object: &Object, options: PutOptions<'_>) -> Result<Option<String>, CallError> {
        let number = self.number;
        let body = object.body.clone();
        let metadata = object.metadata.clone();
        let is_conditional = options.precondition.is_some();
        let e_tag = match options.precondition {
            Some(Precondition::HasETag(e_tag)) => Some(e_tag.to_owned()),
            _ => None,
        };
        let put = move |state: &mut State, bucket: &str, key: &str, now| {
            if is_conditional {
                state.objects.check(
                    bucket,
                    key,
                    e_tag.as_deref().map_or(Precondition::Absent, Precondition::HasETag),
                )?;
            }
            state.monitor.object_stored(number, key, &body);
            Ok(Some(state.objects.put_with(bucket, key, body, metadata, now).e_tag))
        };
        self.call_s3("PUT", (bucket, &object.key), put).await
    }

    async fn list(&self, bucket: &str, prefix: &str, token: Option<&str>) -> Result<Listing, CallError> {
        let token = token.map(str::to_owned);
        let list = move |state: &mut State, bucket: &str, prefix: &str, _| {
            Ok(state.objects.list(bucket, prefix, token.as_deref()))
        };
        self.call_s3("LIST", (bucket, prefix), list).await
    }

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), CallError> {
        let delete = |state: &mut State, bucket: &str, key: &str, _| {
            state.objects.delete(bucket, key);
            if key.starts_with(VALUES) {
                state.monitor.value_deleted(&state.objects, &state.table);
            }
            Ok(())
        };
        self.call_s3("DELETE", (bucket, key), delete).await
    }
}

#[async_trait]
impl TableStore for Process {
    async fn describe(&self, table: &str) -> Result<(Schema, Capacity), CallError> {
        let exists = table == TABLE;
        let describe = move |state: &mut State, _| match exists {
            true => Ok((state.table.schema.clone(), Capacity::default())),
            false => Err(CallError::new(CallErrorKind::Missing, "there is no such table".to_owned())),
        };
        self.call(Service::DynamoDb, "describes the table".to_owned(), describe).await
    }

    async fn ttl_attribute(&self, _: &str) -> Result<Option<String>, CallError> {
        self.call(Service::DynamoDb, "asks for the TTL".to_owned(), |_, _| Ok(Some(EXPIRES.to_owned()))).await
    }

    async fn get(&self, _: &str, key: &Item) -> Result<Option<Item>, CallError> {
        let what = format!("gets {}", describe(key));
        let key = key.clone();
        self.call(Service::DynamoDb, what, move |state, _| Ok(state.table.get(&key).cloned())).await
    }

    async fn read_page(&self, PageRequest { range, after, limit, .. }: PageRequest<'_>) -> Result<Page, CallError> {
        let what = match range {
            KeyRange::Segment { number, .. } => format!("scans range {number}"),
            KeyRange::Collection { key: (_, value), .. } => format!("queries {value:?}"),
        };
        let range = range.clone();
        let after = after.cloned();
        let read = move |state: &mut State, _| {
            Ok(state.table.read_page(PageRequest { table: TABLE, range: &range, after: after.as_ref(), limit }))
        };
        self.call(Service::DynamoDb, what, read).await
    }

    async fn get_batch(&self, _: &str, keys: &[Item]) -> Result<BatchAnswer, CallError> {
        let (unprocessed, keys): (Vec<_>, Vec<_>) = keys.iter().cloned().partition(|_| self.meets(Fault::Refusal));
        let what = format!("looks up {}", keys.iter().map(describe).collect::<Vec<_>>().join(" "));
        let get = move |state: &mut State, _| Ok(BatchAnswer { unprocessed, ..state.table.get_batch(&keys)? });
        self.call(Service::DynamoDb, what, get).await
    }

    async fn put_batch(&self, _: &Schema, writes: &[&ItemWrite]) -> Result<WriteAnswer, CallError> {
        let mut throttled = HashSet::new();
        let mut items = Vec::new();
        for write in writes {
            if !items.is_empty() && self.meets(Fault::Refusal) {
                throttled.insert(write.key.clone());
            } else {
                items.push(write.to_item()?);
            }
        }
        let put = move |state: &mut State, items: &[Item]| {
            state.table.put_batch(items)?;
            Ok(WriteAnswer { throttled, ..WriteAnswer::default() })
        };
        self.call_to_write(writes, items, put).await
    }

    async fn write_one(&self, _: &Schema, write: &ItemWrite) -> Result<WriteAnswer, CallError> {
        let sent = write.clone();
        let apply = move |state: &mut State, items: &[Item]| {
            Ok(WriteAnswer { failed_condition: state.table.write_one(&sent, &items[0])?, ..WriteAnswer::default() })
        };
        self.call_to_write(&[write], vec![write.to_item()?], apply).await
    }

    async fn delete_if(&self, _: &str, key: &Item, attribute: &str, value: &Value) -> Result<(), CallError> {
        let what = format!("deletes {}", describe(key));
        let key = key.clone();
        let attribute = attribute.to_owned();
        let value = value.clone();
        let delete = move |state: &mut State, _| {
            if state.table.get(&key).is_some_and(|item| item.get(&attribute) == Some(&value)) {
                state.table.delete(&key);
                state.monitor.value_deleted(&state.objects, &state.table);
            }
            Ok(())
        };
        self.call(Service::DynamoDb, what, delete).await
    }
}

#[async_trait]
impl Notifier for Process {
    async fn put_event(&self, _: &str, _: &str, detail: &str) -> Result<(), CallError> {
        let report = serde_json::from_str(detail).unwrap();
        let publish = move |state: &mut State, _| {
            state.monitor.end_announced(&report);
            Ok(())
        };
        self.call(Service::Notifier, "announces an end".to_owned(), publish).await
    }

    async fn start_execution(&self, _: &str, name: &str, input: &str) -> Result<(), CallError> {
        let what = format!("starts execution {name}");
        let name = name.to_owned();
        let input = input.to_owned();
        let start = move |state: &mut State, _| {
            if state.executions.insert(name)
                && let Some(state_machine) = &state.state_machine
            {
                state_machine.send(input).unwrap();
            }
            Ok(())
        };
        self.call(Service::Notifier, what, start).await
    }
}
