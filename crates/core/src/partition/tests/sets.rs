//! Sets that are kept as ranges behave like sets that list each partition.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::catalog::testing::property::check_property;
use crate::partition::{Partition, PartitionSet, Span};

fn plain(set: &PartitionSet) -> BTreeSet<Partition> {
    set.partitions().collect()
}

/// Spans that may overlap, touch, be empty or end before they start.
fn span_lists() -> impl Strategy<Value = Vec<Span>> {
    let span = (0..3_u32, 0..20_u32, 0..20_u32);
    vec(span.prop_map(|(lane, start, end)| Span::new(lane, start..end)), 0..8)
}

#[test]
fn range_sets_agree_with_plain_sets() {
    check_property(300, (span_lists(), span_lists()), |(left, right)| {
        let left: PartitionSet = left.iter().cloned().collect();
        let right: PartitionSet = right.iter().cloned().collect();
        assert_eq!(plain(&left.union(&right)), &plain(&left) | &plain(&right));
        assert_eq!(plain(&left.intersection(&right)), &plain(&left) & &plain(&right));
        assert_eq!(plain(&left.difference(&right)), &plain(&left) - &plain(&right));
        assert_eq!(left.count_shared(&right), (&plain(&left) & &plain(&right)).len() as u64);
        let mut rest = left.clone();
        rest.remove(&right);
        assert_eq!(rest, left.difference(&right));
    });
}
