use std::time::{Duration, Instant};

use serde_json::json;

use super::entry::UploadOrder;
use super::lease::{Holder, LeaseWatch};
use super::stored::{entry_from_json, entry_to_json};
use crate::aws::Timestamp;
use crate::load::state::reachable_states;

#[test]
fn a_later_format_is_refused_by_name() {
    let error = entry_from_json(br#"{"version": 2}"#).unwrap_err().to_string();
    assert_eq!(error, "is in format 2, which needs a later release of Riffle");
}

#[test]
fn a_holder_is_judged_by_its_entrys_age_and_by_watching() {
    let start = Instant::now();
    // Each look gives the seconds gone by, the entry's age, and the second until which the lease then runs.
    let judge = |looks: &[(u64, u64, Option<u64>)]| {
        let mut watch = LeaseWatch::default();
        let seconds = Duration::from_secs;
        let mut look = |&(now, age, until): &(u64, u64, Option<u64>)| {
            watch.judge(until.map(|until| Timestamp(until * 1000)), seconds(age), start + seconds(now), seconds(10))
        };
        looks.iter().map(&mut look).fold(Holder::Nobody, |_, holder| holder)
    };
    assert_eq!(judge(&[(0, 2, Some(8)), (1, 0, None)]), Holder::Nobody);
    assert_eq!(judge(&[(0, 2, Some(8)), (7, 9, Some(8))]), Holder::Unknown);
    assert_eq!(judge(&[(0, 2, Some(8)), (2, 0, Some(10)), (3, 1, Some(10))]), Holder::Alive);
    assert_eq!(judge(&[(0, 10, Some(3600))]), Holder::Crashed, "its clock was an hour ahead");
    assert_eq!(judge(&[(30, 0, Some(8))]), Holder::Unknown, "its clock is behind");
    assert_eq!(judge(&[(0, 0, Some(8)), (10, 0, Some(8))]), Holder::Crashed, "the server gives no date");
}

#[test]
fn sequencers_compare_as_numbers_and_outrank_times() {
    let upload = |sequencer: Option<&str>, modified| UploadOrder { sequencer: sequencer.map(str::to_owned), modified };
    assert!(upload(Some("00FF"), 9).is_before(&upload(Some("100"), 1)));
    assert!(upload(Some("0a"), 1).is_before(&upload(Some("B"), 1)));
    assert!(!upload(Some("B"), 1).is_before(&upload(Some("00B"), 2)));
    assert!(upload(None, 1).is_before(&upload(Some("1"), 2)));
    assert!(!upload(None, 2).is_before(&upload(Some("1"), 2)));
}

const RELEASED: &str =
    include_str!("../../../tests/staged-2/workers/work/ledger+loads+3bbf2b1260662e9786a5299eef6f2cff.json");

fn rewritten(json: &serde_json::Value) -> serde_json::Value {
    let entry = entry_from_json(json.to_string().as_bytes()).unwrap();
    serde_json::from_slice(&entry_to_json(entry).unwrap()).unwrap()
}

#[test]
fn an_entry_is_rewritten_as_the_release_wrote_it_but_for_unset_settings() {
    let mut released: serde_json::Value = serde_json::from_str(RELEASED).unwrap();
    let again = rewritten(&released);
    released["settings"] = json!({"table": "things", "work_bucket": "work", "memory": "65536", "fan_out": true});
    released["tally"]["pending"] = json!(300);
    released["tally"]["first_rejects"][0]["code"] = json!("");
    assert_eq!(again, released);
}

#[test]
fn fields_of_a_later_release_outlast_a_rewrite() {
    let mut later: serde_json::Value = serde_json::from_str(RELEASED).unwrap();
    let places = ["", "/tally", "/tally/records", "/plan/segments/0", "/pinned/object"];
    for place in places {
        later.pointer_mut(place).unwrap()["new"] = json!({"at": place});
    }
    let again = rewritten(&later);
    for place in places {
        assert_eq!(again.pointer(place).unwrap()["new"], json!({"at": place}));
    }
}

#[test]
fn a_failure_code_of_a_later_release_outlasts_a_rewrite() {
    let mut later: serde_json::Value = serde_json::from_str(RELEASED).unwrap();
    later["status"] = json!("failed");
    later["error"] = json!("too many deletes");
    later["code"] = json!("brake");
    assert_eq!(rewritten(&later)["code"], "brake");
}

#[test]
fn settings_keep_their_order_beside_fields_of_a_later_release() {
    let later = RELEASED.replacen('{', r#"{"new":1,"#, 1);
    let mut entry = entry_from_json(later.as_bytes()).unwrap();
    entry.settings = serde_json::from_str(r#"{"set":{"z":1,"a":2}}"#).unwrap();
    let json = String::from_utf8(entry_to_json(entry.clone()).unwrap()).unwrap();
    assert!(json.contains(r#""set":{"z":1,"a":2}"#) && json.contains(r#""new":1"#), "{json}");
}

#[test]
fn a_setting_of_a_later_release_is_never_ignored() {
    let mut later: serde_json::Value = serde_json::from_str(RELEASED).unwrap();
    later["settings"]["teleport"] = json!("active");
    let error = entry_from_json(later.to_string().as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), r#"has a setting that needs a later release of Riffle: "teleport""#);
}

#[test]
fn every_state_and_every_set_setting_is_read_back_as_it_was_stored() {
    let mut entry = entry_from_json(RELEASED.as_bytes()).unwrap();
    entry.settings =
        toml::from_str("set = { z = '{a}', b = 1 }\nallow_deletes = true\n[[item]]\n[[item]]\nonly = []").unwrap();
    let stored: serde_json::Value = serde_json::from_slice(&entry_to_json(entry.clone()).unwrap()).unwrap();
    assert_eq!(
        stored["settings"],
        json!({"set": {"z": "{a}", "b": 1}, "allow_deletes": true, "item": [{}, {"only": []}]})
    );
    for state in reachable_states() {
        entry.state = state;
        let again = entry_from_json(&entry_to_json(entry.clone()).unwrap()).unwrap();
        assert_eq!((&again.state, &again.settings), (&entry.state, &entry.settings));
    }
}
