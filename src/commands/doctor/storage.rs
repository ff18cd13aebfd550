//! Checks the KMS keys of the tables and buckets, and that the work bucket keeps what items point to.

use aws_sdk_kms::types::{KeyManagerType, KeyMetadata};
use aws_sdk_s3::types::{ExpirationStatus, LifecycleRule};

use super::findings::Check;
use super::subject::Subject;
use crate::model::VALUES;

/// The parameters whose keys the function's role may use.
const KEY_PARAMETERS: [&str; 3] = ["KmsKeyArns", "TableKeyArn", "BucketKeyArn"];
/// No object under these may expire or be archived.
const LASTING_PREFIXES: [&str; 2] = [VALUES, "ledger/"];

pub(super) async fn check_keys(subject: &Subject<'_>, tables: impl Iterator<Item = &String>) -> Check {
    let mut check = Check::of("keys");
    let Subject { stack, inspector, .. } = subject;
    let mut users = Vec::new();
    for table in tables {
        users.push((format!("table {table}"), inspector.key_of_table(table).await));
    }
    for bucket in ["UploadBucket", "WorkBucket"].map(|output| stack.output(output)) {
        users.push((format!("bucket {bucket}"), inspector.key_of_bucket(bucket).await));
    }
    for (user, id) in users {
        let Some(Some(id)) = check.answer(id) else { continue };
        let Some(Some(key)) = check.answer(inspector.key(&id).await) else { continue };
        check_key(subject, &user, &key, &mut check);
    }
    check
}

fn check_key(subject: &Subject, user: &str, key: &KeyMetadata, check: &mut Check) {
    // The policy of a key that AWS manages already lets its service use it.
    if key.key_manager() == Some(&KeyManagerType::Aws) {
        return;
    }
    let arn = key.arn().unwrap_or_default();
    if !key.enabled() {
        let state = key.key_state().map_or("not enabled", |state| state.as_str());
        check.fault(
            format!("the KMS key of {user} is {state}"),
            format!("cancel any deletion, and aws kms enable-key --key-id {arn}"),
        );
    }
    if !KEY_PARAMETERS.iter().flat_map(|name| subject.stack.list(name)).any(|granted| granted == arn) {
        check.fault(
            format!("the function's role may not use the KMS key of {user}"),
            format!("add {arn} to KmsKeyArns"),
        );
    }
}

pub(super) async fn check_work_bucket(Subject { stack, inspector, .. }: &Subject<'_>) -> Check {
    let mut check = Check::of("storage");
    let bucket = stack.output("WorkBucket");
    for rule in check.answer(inspector.lifecycle_rules(bucket).await).into_iter().flatten() {
        if let Some(prefix) = LASTING_PREFIXES.iter().find(|prefix| expires_or_archives(&rule, prefix)) {
            check.fault(
                format!(
                    "lifecycle rule {:?} of bucket {bucket} expires or archives objects under {prefix}",
                    rule.id().unwrap_or_default()
                ),
                "limit the rule to staged/ or loads/ at once, as large values and the ledger must stay",
            );
        }
    }
    check
}

/// Whether a lifecycle rule makes some objects under this prefix unreadable. Riffle's objects there have no tags.
fn expires_or_archives(rule: &LifecycleRule, prefix: &str) -> bool {
    let filter = rule.filter();
    let both = filter.and_then(|filter| filter.and());
    #[allow(deprecated, reason = "S3 still gives the rules that were made with this field")]
    let own_prefix = filter.and_then(|it| it.prefix()).or(both.and_then(|it| it.prefix())).or(rule.prefix());
    let own_prefix = own_prefix.unwrap_or_default();
    let needs_tags = filter.is_some_and(|it| it.tag().is_some()) || both.is_some_and(|it| !it.tags().is_empty());
    let is_reached = !needs_tags && (prefix.starts_with(own_prefix) || own_prefix.starts_with(prefix));
    let expires = rule.expiration().is_some_and(|it| it.days().is_some() || it.date().is_some());
    let mut classes = rule.transitions().iter().filter_map(|transition| transition.storage_class());
    let archives = classes.any(|class| ["GLACIER", "DEEP_ARCHIVE"].contains(&class.as_str()));
    *rule.status() == ExpirationStatus::Enabled && is_reached && (expires || archives)
}

#[cfg(test)]
mod tests {
    use aws_sdk_s3::types::{LifecycleExpiration, LifecycleRuleFilter, Tag, Transition};

    use super::*;

    #[test]
    fn only_a_rule_that_reaches_the_values_and_takes_them_away_is_a_fault() {
        let under = |prefix: &str| {
            let filter = LifecycleRuleFilter::builder().prefix(prefix).build();
            LifecycleRule::builder().status(ExpirationStatus::Enabled).filter(filter)
        };
        let expiring = |prefix| under(prefix).expiration(LifecycleExpiration::builder().days(30).build());
        let moving = |class: &str| under("").transitions(Transition::builder().storage_class(class.into()).build());
        let tagged = LifecycleRuleFilter::builder().tag(Tag::builder().key("a").value("b").build().unwrap()).build();
        for (rule, is_fault) in [
            (expiring(""), true),
            (expiring("values/app/"), true),
            (moving("GLACIER"), true),
            (moving("GLACIER_IR"), false),
            (expiring("staged/"), false),
            (expiring("").filter(tagged), false),
            (expiring("").status(ExpirationStatus::Disabled), false),
        ] {
            let rule = rule.build().unwrap();
            assert_eq!(expires_or_archives(&rule, VALUES), is_fault, "{rule:?}");
        }
    }
}
