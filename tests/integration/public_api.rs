//! The types in the released signatures and fields, which `make check-api` does not compare.

#![allow(clippy::type_complexity, reason = "the signatures are spelled out")]

use std::collections::HashMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use std::time::{Duration, Instant};

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::AttributeValue;
use riffle::lambda::{Answer, Function};
use riffle::local::Local;
use riffle::{
    Clients, DecimalMark, Delimiter, Encoding, Error, Format, HeldBack, Items, Kind, LargeItem, Limit, Load, Mode,
    Named, Oversize, Percent, Pointer, Progress, Records, RejectSummary, Report, Restorer, Rules, S3Object, Settings,
    Shape, Size, Snapshot, Source, Status, Template, ThousandsMark, Threshold, Timing,
};
use serde_json::Value;

use crate::support::Cloud;

const _: fn(&SdkConfig) -> Clients = Clients::new;
const _: fn(&SdkConfig, Timing) -> Clients = Clients::with_timing;
const _: fn(Source, Settings) -> Load = Load::new;
const _: [fn(&str, &str) -> Load; 2] = [Load::resume, Load::cancel];
const _: fn(Load, Option<PathBuf>) -> Load = Load::rejects_file;
const _: fn(Load, Option<Instant>) -> Load = Load::deadline;
const _: fn(Load, Option<NonZeroU32>) -> Load = Load::max_wcu;
const _: fn(&Load) -> Progress = Load::progress;
const _: fn(&Load) -> Box<dyn Fn() + Send + Sync> = |load| Box::new(load.stopper());
const _: fn(Load) -> Box<dyn UnwindSafe + Send + Sync> = |load| Box::new(load);
const _: fn(Load) -> Box<dyn RefUnwindSafe> = |load| Box::new(load);
const _: fn(&Progress) -> Snapshot = Progress::snapshot;
const _: fn(Restorer, String) -> Restorer = Restorer::allow_bucket;
const _: fn(Restorer, usize) -> Restorer = Restorer::max_bytes;
const _: fn(&HashMap<String, AttributeValue>) -> bool = Restorer::is_part;
const _: fn(&str) -> Result<Rules, Error> = Rules::from_str;
const _: fn(&Rules, &str) -> Settings = Rules::settings_for;
const _: fn(String) -> Settings = Settings::for_table;
const _: fn(Settings, Settings) -> Settings = Settings::or;
const _: fn(&Source) -> String = Source::name;
const _: fn(PathBuf) -> Source = Source::Path;
const _: fn(String, String, Option<String>) -> Source =
    |bucket, key, version| Source::S3(S3Object { bucket, key, version });
const _: fn(usize) -> Size = Size;
const _: [fn(String) -> Error; 2] = [Error::Input, Error::Environment];
const _: fn(Error) -> std::io::Error = From::from;
const _: fn(std::io::Error) -> Error = From::from;
const _: fn(Clients, Settings, Option<Source>) -> Function = Function::new;
const _: [fn(Function, Option<String>) -> Function; 3] =
    [Function::state_machine, Function::event_bus, Function::prefix];
const _: fn(Answer) -> (bool, Vec<Report>) = |answer| (answer.needs_retry(), answer.loads);
const _: fn() -> Result<(), lambda_runtime::Error> = riffle::lambda::main;
const _: fn() -> ExitCode = riffle::cli::main;
const _: fn(&Local) -> String = Local::endpoint;
const _: fn(&Local, &str) = Local::create_bucket;
const _: [&str; 2] = [riffle::local::UPLOAD_BUCKET, riffle::local::WORK_BUCKET];

const _: fn(Timing) -> [Duration; 4] = |it| [it.answer, it.lease, it.settling, it.abandonment];
const _: fn(Snapshot) -> (u64, Option<u64>, Records) = |it| (it.bytes_read, it.bytes, it.records);
const _: fn(Records) -> [u64; 6] = |it| [it.read, it.written, it.superseded, it.skipped, it.rejected, it.pending];
const _: fn(Items) -> [u64; 8] =
    |it| [it.written, it.compressed, it.split, it.offloaded, it.near_limit, it.superseded, it.skipped, it.deleted];
const _: fn(LargeItem) -> (u64, u64, usize) = |it| (it.record, it.line, it.bytes);
const _: fn(RejectSummary) -> (u64, u64, String) = |it| (it.record, it.line, it.reason);
const _: fn(HeldBack) -> (Limit, String) = |it| (it.by, it.advice);
const _: fn(Shape) -> (Option<String>, Option<Vec<String>>, Vec<String>, Vec<Named<String>>, Vec<Named<Template>>) =
    |it| (it.when, it.only, it.drop, it.rename, it.set);

const _: fn(Report) = |it| {
    let _: [String; 3] = [it.id, it.source, it.table];
    let _: [Option<String>; 2] = [it.error, it.rejects];
    let _: ([u64; 2], [u32; 2]) = ([it.write_units, it.throttled_writes], [it.attempts, it.workers]);
    let _: (Status, Vec<String>, Records, Items, f64, bool) =
        (it.status, it.warnings, it.records, it.items, it.seconds, it.retryable);
    let _: (Vec<LargeItem>, Vec<RejectSummary>, Option<HeldBack>) = (it.largest_items, it.first_rejects, it.held_back);
};

const _: fn(Settings) = |it| {
    let _: [Option<String>; 6] =
        [it.table, it.work_bucket, it.version_attribute, it.remove_marker, it.sheet, it.split_list];
    let _: [Vec<String>; 3] = [it.columns, it.drop, it.keep];
    let _: [Vec<Threshold>; 2] = [it.compress, it.offload];
    let _: (Option<Size>, Option<NonZeroU32>, Option<bool>, Option<u64>) =
        (it.memory, it.max_wcu, it.fan_out, it.max_rejects);
    let _: (Option<Mode>, bool, Option<Oversize>, Option<Percent>) =
        (it.mode, it.allow_deletes, it.oversize, it.near_limit);
    let _: (Option<Format>, Option<Delimiter>, Option<Encoding>, Option<Pointer>) =
        (it.format, it.delimiter, it.encoding, it.records);
    let _: (Option<DecimalMark>, Option<ThousandsMark>) = (it.decimal, it.thousands);
    let _: (Vec<Named<Kind>>, Vec<Named<String>>, Vec<Named<Template>>, Vec<Shape>) =
        (it.types, it.rename, it.set, it.items);
};

/// Each future must stay `Send`, so that a program can spawn it.
const _: fn(&Clients, Load, &Restorer, &Source, &Function, &mut Local, SocketAddr) =
    |clients, load, restorer, source, function, local, address| {
        fn gives<T>(_: impl Future<Output = T> + Send) {}
        gives::<Clients>(Clients::from_env());
        gives::<Report>(load.run(clients));
        gives::<Result<Restorer, Error>>(Restorer::new(clients, ""));
        gives::<Result<HashMap<String, AttributeValue>, Error>>(restorer.restore(HashMap::new()));
        gives::<Result<Rules, Error>>(Rules::read(clients, source));
        gives::<Result<Answer, Error>>(function.handle(Value::Null, None::<Instant>));
        gives::<std::io::Result<Local>>(Local::start(address));
        gives::<Result<(), Error>>(local.create_table("", ""));
        gives::<Option<Value>>(local.next_upload());
        gives::<SdkConfig>(riffle::local::sdk_config(""));
    };

#[tokio::test]
async fn the_public_error_says_whether_the_input_is_at_fault() {
    let cloud = Cloud::new().await;
    assert!(matches!("[[rules]]".parse::<Rules>(), Err(Error::Input(_))));
    assert!(matches!(Rules::read(&cloud.clients, &Source::Path("absent".into())).await, Err(Error::Input(_))));
    assert!(matches!(Restorer::new(&cloud.clients, "absent").await, Err(Error::Environment(_))));
    let error = Error::Input("a message".to_owned());
    assert_eq!(Error::from(std::io::Error::from(error.clone())), error);
}
