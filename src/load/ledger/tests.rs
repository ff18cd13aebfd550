use std::time::{Duration, Instant};

use super::lease::Watch;
use super::write_order::WriteOrder;
use super::*;
use crate::aws::Timestamp;
use crate::order::Positions;

#[test]
fn a_later_format_is_refused_by_name() {
    let error = parse::<Entry>(br#"{"version": 2}"#).unwrap_err();
    assert_eq!(error, "is in format 2, which needs a later release of Riffle");
}

#[test]
fn a_holder_is_judged_by_the_clock_and_by_watching() {
    let start = Instant::now();
    // Each look gives the seconds gone by, and the second until which the lease then runs.
    let judge = |looks: &[(u64, Option<u64>)]| {
        let (mut watch, moment) = (Watch::default(), |seconds| Timestamp(seconds * 1000));
        let mut look = |&(now, until): &(u64, Option<u64>)| {
            watch.judge(until.map(moment), (moment(now), start + Duration::from_secs(now)), Duration::from_secs(10))
        };
        looks.iter().map(&mut look).fold(Holder::Nobody, |_, holder| holder)
    };
    assert_eq!(judge(&[(0, Some(8)), (1, None)]), Holder::Nobody);
    assert_eq!(judge(&[(0, Some(8)), (7, Some(8))]), Holder::Unknown);
    assert_eq!(judge(&[(0, Some(8)), (2, Some(10)), (3, Some(10))]), Holder::Alive);
    assert_eq!(judge(&[(0, Some(8)), (8, Some(8))]), Holder::Crashed);
    assert_eq!(judge(&[(0, Some(3600)), (10, Some(3600))]), Holder::Crashed, "its clock was an hour ahead");
}

#[test]
fn sequencers_compare_as_numbers_and_outrank_times() {
    let arrival = |sequencer: Option<&str>, modified| UploadOrder { sequencer: sequencer.map(str::to_owned), modified };
    assert!(arrival(Some("00FF"), 9).is_before(&arrival(Some("100"), 1)));
    assert!(arrival(Some("0a"), 1).is_before(&arrival(Some("B"), 1)));
    assert!(!arrival(Some("B"), 1).is_before(&arrival(Some("00B"), 2)));
    assert!(arrival(None, 1).is_before(&arrival(Some("1"), 2)));
    assert!(!arrival(None, 2).is_before(&arrival(Some("1"), 2)));
}

#[test]
fn shares_cover_each_open_bucket_of_the_first_open_segment_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in [2, 31, 64, 1024] {
        let segment = |buckets| Segment { end: Place::default(), digest: 0, buckets, runs: Some(Runs::default()) };
        let segments = vec![segment(0..4), segment(4..4 + count), segment(4 + count..8 + count)];
        let plan = WriteOrder { segments, is_whole: true, ..WriteOrder::default() };
        let (written, open): (Vec<u32>, Vec<u32>) = (0..4 + count).partition(|&it| it < 4 || it > 4 && random.bool());
        let mut settled = Positions::default();
        written.into_iter().for_each(|bucket| settled.add_beyond(bucket, 0));
        let shares = plan.shares(&settled);
        let covered: Vec<u32> = shares.iter().flat_map(|it| it.open_buckets(&it.segments[0], &settled)).collect();
        assert!(shares.len() <= 32 && shares.len() >= open.len().min(16));
        assert_eq!(covered, open);
    }
}
