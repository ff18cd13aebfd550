//! Checks the rules, and the tables that they load into.

use std::collections::BTreeMap;

use super::findings::Check;
use super::subject::Subject;
use crate::error::{FailureCode, Result};
use crate::model::{Schema, table_name};
use crate::read::Source;
use crate::settings::{Rule, Rules, Settings};
use crate::transform::Transformer;

pub(super) async fn read_rules(subject: &Subject<'_>, check: &mut Check) -> Rules {
    let Some(address) = subject.rules_address() else { return Rules::default() };
    let Ok(source) = address.parse::<Source>() else { return Rules::default() };
    match Rules::fetch(subject.clients, &source).await {
        Err(failure) if !failure.retryable => {
            check.fault(format!("no load can start: {failure}"), format!("copy sound rules to {address}"));
            Rules::default()
        }
        fetched => check.answer(fetched).unwrap_or_default(),
    }
}

/// Gives the schema of each table that exists, by the name that the stack or a rule has for it.
pub(super) async fn check_tables(subject: &Subject<'_>, rules: &Rules) -> (Check, BTreeMap<String, Schema>) {
    let mut check = Check::of("tables");
    let mut schemas = BTreeMap::new();
    let stack = subject.stack;
    let own = stack.output("Table");
    for table in [own].into_iter().chain(rules.loading().filter_map(|rule| rule.settings.table.as_deref())) {
        if schemas.contains_key(table) {
            continue;
        }
        if !stack.list("OtherTableArns").chain([own]).any(|granted| grants(granted, table)) {
            check.fault(format!("the function's role may not write to table {table}"), "add its ARN to OtherTableArns");
        }
        match subject.clients.describe_table(table).await {
            Err(failure) if failure.code == FailureCode::ResourceNotFound => {
                check.fault(failure.message, "create the table, or mend its name in the rules or in ExistingTable");
            }
            described => {
                let Some((schema, capacity)) = check.answer(described) else { continue };
                if capacity.has_replicas {
                    check.warn(
                        format!("table {table} is a global table, and conditions are checked in this region alone"),
                        "write the keys of a feed in one region only",
                    );
                }
                schemas.insert(table.to_owned(), schema);
            }
        }
    }
    (check, schemas)
}

/// Whether a table's name or ARN in a policy, which may have wildcards, covers this table.
fn grants(granted: &str, table: &str) -> bool {
    globset::Glob::new(table_name(granted)).is_ok_and(|glob| glob.compile_matcher().is_match(table_name(table)))
}

pub(super) async fn check_rules(
    subject: &Subject<'_>,
    rules: &Rules,
    schemas: &BTreeMap<String, Schema>,
    check: &mut Check,
) {
    let mut defaults = Settings::for_table(subject.stack.output("Table"));
    defaults.work_bucket = Some(subject.stack.output("WorkBucket").to_owned());
    for rule in rules.loading() {
        let number = rule.number;
        let settings = rule.settings.clone().or(defaults.clone());
        check_permissions(subject, rule, &settings, check);
        if rules.warning_for(Some(rule)).is_some() {
            check.warn(format!("rule {number} fits every file, and so hides those after it"), "put it last");
        }
        let Some(schema) = settings.table.as_ref().and_then(|table| schemas.get(table)) else { continue };
        let mut warn =
            |warning: &str| check.warn(format!("rule {number}: {warning}"), "mend the rule, unless that is meant");
        match try_settings(subject, &settings, schema, &mut warn).await {
            Err(failure) if !failure.retryable => {
                check.fault(
                    format!("rule {number} can load no file: {failure}"),
                    "mend the rule, and try it with riffle plan",
                );
            }
            tried => drop(check.answer(tried)),
        }
    }
}

fn check_permissions(subject: &Subject, Rule { number, .. }: &Rule, settings: &Settings, check: &mut Check) {
    if settings.allow_deletes && !subject.allows("AllowDeletes") {
        check.fault(format!("rule {number} deletes, and the function's role may not"), "deploy with AllowDeletes=true");
    }
    if settings.compares() && !subject.allows("AllowReads") {
        check.fault(
            format!("rule {number} reads the table, and the function's role may not"),
            "deploy with AllowReads=true",
        );
    }
    if settings.work_bucket.as_deref() != Some(subject.stack.output("WorkBucket")) {
        check.fault(
            format!("rule {number} names a work bucket that the role may not use"),
            "take work_bucket out of the rule",
        );
    }
}

/// Does what a load does with its settings before it reads a record.
async fn try_settings(
    subject: &Subject<'_>,
    settings: &Settings,
    schema: &Schema,
    warn: &mut dyn FnMut(&str),
) -> Result<()> {
    let mut transformer = Transformer::new(schema.clone(), settings, "", warn)?;
    if let Some(lifetime) = settings.tombstone {
        transformer.set_ttl(subject.clients.ttl_attribute(&schema.table).await?);
        transformer.leave_tombstones(lifetime.0)?;
    }
    Ok(())
}
