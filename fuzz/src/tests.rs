//! A quick stand-in for the fuzzer, which splices pieces of its seeds into each other.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Replaces a few bytes of an input with a piece of some seed.
#[derive(Clone, Debug)]
struct Splice {
    position: Index,
    removed_bytes: usize,
    inserted: Vec<u8>,
}

impl Splice {
    fn apply(self, input: &mut Vec<u8>) {
        let start = self.position.index(input.len() + 1);
        input.splice(start..input.len().min(start + self.removed_bytes), self.inserted);
    }
}

fn any_splice(seeds: Vec<Vec<u8>>) -> impl Strategy<Value = Splice> {
    let stray_byte = prop::option::weighted(0.1, any::<u8>());
    let inserted = (select(seeds), any::<Index>(), 0..8_usize, stray_byte).prop_map(
        |(donor, start, length, stray_byte)| {
            let piece = donor[start.index(donor.len())..].iter().take(length);
            piece.copied().chain(stray_byte).collect()
        },
    );
    (any::<Index>(), 0..=4_usize, inserted).prop_map(|(position, removed_bytes, inserted)| Splice {
        position,
        removed_bytes,
        inserted,
    })
}

/// `seed_file` holds inputs with a line of `---` between them.
fn check_seeds_and_their_mutations(seed_file: &str, check: fn(&[u8])) {
    let seeds: Vec<Vec<u8>> = seed_file.trim_end().split("\n---\n").map(Vec::from).collect();
    seeds.iter().for_each(|seed| check(seed));

    let splices = prop::collection::vec(any_splice(seeds.clone()), 1..4);
    let mutations = (select(seeds), splices).prop_map(|(mut input, splices)| {
        splices.into_iter().for_each(|splice| splice.apply(&mut input));
        input
    });
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&mutations, |input| {
        check(&input);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn any_selection_is_refused_or_picks_partitions_that_exist() {
    check_seeds_and_their_mutations(include_str!("../seeds/selection.txt"), crate::selection);
}

#[test]
fn any_configuration_is_refused_with_its_place_or_is_usable() {
    check_seeds_and_their_mutations(
        include_str!("../seeds/configuration.txt"),
        crate::configuration,
    );
}

#[test]
fn any_output_gives_each_partition_a_result() {
    check_seeds_and_their_mutations(include_str!("../seeds/output.txt"), crate::output);
}
