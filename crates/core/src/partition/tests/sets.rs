use std::collections::BTreeSet;

use crate::catalog::testing::for_each_seed;
use crate::partition::{Partition, PartitionSet, Span};

fn plain(set: &PartitionSet) -> BTreeSet<Partition> {
    set.partitions().collect()
}

#[test]
fn range_sets_agree_with_plain_sets() {
    for_each_seed(300, |rng| {
        let mut random = || -> PartitionSet {
            (0..rng.usize(..8))
                .map(|_| Span::new(rng.u32(..3), rng.u32(..20)..rng.u32(..20)))
                .collect()
        };
        let (a, b) = (random(), random());
        assert_eq!(plain(&a.union(&b)), &plain(&a) | &plain(&b));
        assert_eq!(plain(&a.intersection(&b)), &plain(&a) & &plain(&b));
        assert_eq!(plain(&a.difference(&b)), &plain(&a) - &plain(&b));
        assert_eq!(a.count_shared(&b), (&plain(&a) & &plain(&b)).len() as u64);
        let mut rest = a.clone();
        rest.remove(&b);
        assert_eq!(rest, a.difference(&b));
    });
}
