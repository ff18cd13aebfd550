//! Looks for what would keep a deployed stack from loading, and changes nothing.

mod findings;
mod function;
mod rules;
mod storage;
mod subject;
mod trigger;

pub(crate) use findings::{Check, Finding, Severity};

use crate::aws::{Clients, Inspector, Stack};
use subject::Subject;

/// Runs every check, and returns them in the order in which an upload passes through the stack.
pub(crate) async fn examine(clients: &Clients, stack: &Stack) -> Vec<Check> {
    let subject = &Subject { clients, inspector: Inspector::new(clients), stack };
    let mut of_rules = Check::of("rules");
    let rules = rules::read_rules(subject, &mut of_rules).await;
    let (of_tables, schemas) = rules::check_tables(subject, &rules).await;
    rules::check_rules(subject, &rules, &schemas, &mut of_rules).await;
    vec![
        trigger::check_trigger(subject).await,
        function::check_function(subject).await,
        of_rules,
        of_tables,
        storage::check_keys(subject, schemas.keys()).await,
        storage::check_work_bucket(subject).await,
    ]
}
