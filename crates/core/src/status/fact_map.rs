//! One asset's facts in memory, in blocks that stay packed until something looks at them.
//!
//! An unpacked fact takes about 150 bytes, and a packed one 5 to 20. A command usually needs the facts of only a few
//! partitions, and a server of only those that are being built or looked at. So an asset is loaded as packed blocks,
//! each is unpacked on its first use, and [`FactMap::pack`] puts them away again.

use std::num::NonZeroI64;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{DataHash, DefinitionId, Fact, ParamsHash, Revision, Setbacks};
use crate::partition::{Partition, PartitionMap, PartitionSet, Span};

/// It is tiny in tests, so that they cross the edges of blocks all the time.
const ENTRIES_PER_BLOCK: usize = if cfg!(test) { 3 } else { 512 };
const FIRST_PARTITION: Partition = Partition { lane: 0, step: 0 };

/// A fact for each of some partitions.
#[derive(Clone, Debug)]
pub struct FactMap {
    /// In order. The first starts at the first partition, and each reaches up to the next.
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
struct Block {
    first: Partition,
    /// Its place in a buffer that many blocks may share. It is absent once the block has been changed.
    packed: Option<(Arc<Vec<u8>>, Range<usize>)>,
    unpacked: OnceLock<PartitionMap<Fact>>,
}

/// Where a block starts, and how many bytes it takes.
#[derive(Serialize, Deserialize)]
pub(super) struct BlockHeading {
    lane: u32,
    step: u32,
    bytes: usize,
}

/// One span and its fact, told by how they differ from the entry before.
#[derive(Serialize, Deserialize)]
struct PackedEntry {
    /// It is absent if the entry is the very next partition, with the same origin and no setbacks. Most entries of an
    /// asset that was built one partition at a time are like that.
    details: Option<EntryDetails>,
    /// How much `built`, `began` and `changed` have grown.
    revisions: [i64; 3],
    data_version: Option<[u8; 8]>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct EntryDetails {
    lanes_further: u32,
    /// From the end of the entry before, or in a new lane from 0.
    gap: u32,
    length: u32,
    /// Its definition and its parameters, if they are not those of the entry before.
    origin: Option<(Option<DefinitionId>, Option<NonZeroI64>)>,
    /// As JSON, since they are rare and leave out fields in a way that only JSON can read back.
    setbacks: Option<String>,
}

const USUAL_DETAILS: EntryDetails =
    EntryDetails { lanes_further: 0, gap: 0, length: 1, origin: None, setbacks: None };

impl Default for FactMap {
    fn default() -> Self {
        let unpacked = OnceLock::from(PartitionMap::default());
        Self { blocks: vec![Block { first: FIRST_PARTITION, packed: None, unpacked }] }
    }
}

impl FactMap {
    pub fn get(&self, partition: Partition) -> Option<&Fact> {
        self.blocks[self.block_of(partition)].facts().get(partition)
    }

    pub fn insert(&mut self, span: &Span, fact: Fact) {
        for index in self.blocks_over(span) {
            let step_of =
                |block: &Block| (block.first.lane == span.lane).then_some(block.first.step);
            let start = step_of(&self.blocks[index]).unwrap_or(0).max(span.steps.start);
            let end = self
                .blocks
                .get(index + 1)
                .and_then(step_of)
                .unwrap_or(u32::MAX)
                .min(span.steps.end);
            self.blocks[index].facts_mut().insert(&Span::new(span.lane, start..end), fact.clone());
        }
    }

    /// This unpacks every block.
    pub fn entries(&self) -> impl Iterator<Item = (Span, &Fact)> {
        self.blocks.iter().flat_map(|block| block.facts().entries())
    }

    /// The entries for the partitions of `set` that have one. Equal neighbours may come apart.
    pub fn within<'a>(&'a self, set: &'a PartitionSet) -> impl Iterator<Item = (Span, &'a Fact)> {
        set.spans().flat_map(|span| {
            let blocks = self.blocks[self.blocks_over(&span)].iter();
            blocks.flat_map(move |block| block.facts().within_span(&span))
        })
    }

    /// An entry for every partition of `set`, with the default fact where the map has none. The defaults come last, so
    /// the entries are not in order.
    pub fn covering(&self, set: &PartitionSet) -> Vec<(Span, Fact)> {
        let mut entries: Vec<_> =
            self.within(set).map(|(span, fact)| (span, fact.clone())).collect();
        let absent = set.difference(&entries.iter().map(|(span, _)| span.clone()).collect());
        entries.extend(absent.spans().map(|span| (span, Fact::default())));
        entries
    }

    /// Packs the blocks that have changed, and frees all that is unpacked.
    pub fn pack(&mut self) {
        for block in std::mem::take(&mut self.blocks) {
            if block.packed.is_some() {
                self.blocks.push(Block { unpacked: OnceLock::new(), ..block });
                continue;
            }
            let (mut entries, mut first) = (block.facts().entries().peekable(), Some(block.first));
            while let Some(start) = first {
                let bytes = pack_entries(entries.by_ref().take(ENTRIES_PER_BLOCK));
                let packed = Some(0..bytes.len()).map(|all| (Arc::new(bytes), all));
                self.blocks.push(Block { first: start, packed, unpacked: OnceLock::new() });
                first = entries.peek().map(|(span, _)| span.first());
            }
        }
    }

    /// Packs it, and returns each block's heading with its bytes.
    pub(super) fn packed_blocks(&mut self) -> impl Iterator<Item = (BlockHeading, &[u8])> {
        self.pack();
        self.blocks.iter().filter_map(|Block { first, packed, .. }| {
            let (buffer, place) = packed.as_ref()?;
            Some((
                BlockHeading { lane: first.lane, step: first.step, bytes: place.len() },
                &buffer[place.clone()],
            ))
        })
    }

    /// The blocks that [`Self::packed_blocks`] gave, whose bytes follow each other in `buffer` from `start`.
    pub(super) fn from_packed(
        headings: Vec<BlockHeading>,
        buffer: Vec<u8>,
        mut start: usize,
    ) -> Self {
        let buffer = Arc::new(buffer);
        let block = |BlockHeading { lane, step, bytes }| {
            start += bytes;
            let packed = Some((buffer.clone(), start - bytes..start));
            Block { first: Partition { lane, step }, packed, unpacked: OnceLock::new() }
        };
        Self { blocks: headings.into_iter().map(block).collect() }
    }

    fn block_of(&self, partition: Partition) -> usize {
        self.blocks.partition_point(|block| block.first <= partition) - 1
    }

    fn blocks_over(&self, span: &Span) -> Range<usize> {
        if span.is_empty() {
            0..0
        } else {
            self.block_of(span.first())..self.block_of(span.last()) + 1
        }
    }
}

impl Block {
    fn facts(&self) -> &PartitionMap<Fact> {
        self.unpacked.get_or_init(|| {
            let bytes =
                self.packed.as_ref().map_or(&[][..], |(buffer, place)| &buffer[place.clone()]);
            unpack_entries(bytes)
                .expect("this release packed the block, and its checksum was right")
        })
    }

    fn facts_mut(&mut self) -> &mut PartitionMap<Fact> {
        self.facts();
        self.packed = None;
        self.unpacked.get_mut().expect("it has just been unpacked")
    }
}

/// The numbers of `built`, `began` and `changed`, with -1 for never.
fn revision_numbers(fact: &Fact) -> [i64; 3] {
    [fact.built, fact.began, fact.changed].map(|revision| revision.map_or(-1, Revision::number))
}

fn pack_entries<'a>(entries: impl Iterator<Item = (Span, &'a Fact)>) -> Vec<u8> {
    let (mut bytes, no_fact) = (Vec::new(), Fact::default());
    let (mut last_span, mut last) = (Span::new(0, 0..0), &no_fact);
    for (span, fact) in entries {
        let origin = |fact: &Fact| (fact.definition, fact.params.map(|hash| hash.0));
        let (numbers, last_numbers) = (revision_numbers(fact), revision_numbers(last));
        let details = EntryDetails {
            lanes_further: span.lane - last_span.lane,
            gap: span.steps.start
                - if span.lane == last_span.lane { last_span.steps.end } else { 0 },
            length: span.steps.end - span.steps.start,
            origin: Some(origin(fact)).filter(|own| *own != origin(last)),
            setbacks: (fact.setbacks != no_fact.setbacks)
                .then(|| serde_json::json!(fact.setbacks()).to_string()),
        };
        let entry = PackedEntry {
            details: Some(details).filter(|details| *details != USUAL_DETAILS),
            revisions: std::array::from_fn(|index| numbers[index] - last_numbers[index]),
            data_version: fact.data_version.map(|hash| hash.0.get().to_le_bytes()),
        };
        bytes = postcard::to_extend(&entry, bytes).expect("a vector takes any number of bytes");
        (last_span, last) = (span, fact);
    }
    bytes.shrink_to_fit();
    bytes
}

fn unpack_entries(mut bytes: &[u8]) -> Option<PartitionMap<Fact>> {
    let mut facts = PartitionMap::default();
    let (mut span, mut numbers, mut origin) = (Span::new(0, 0..0), [-1; 3], (None, None));
    while !bytes.is_empty() {
        let entry: PackedEntry;
        (entry, bytes) = postcard::take_from_bytes(bytes).ok()?;
        let details = entry.details.unwrap_or(USUAL_DETAILS);
        let start = details.gap + if details.lanes_further == 0 { span.steps.end } else { 0 };
        span = Span::new(span.lane + details.lanes_further, start..start + details.length);
        numbers = std::array::from_fn(|index| numbers[index] + entry.revisions[index]);
        origin = details.origin.unwrap_or(origin);
        let [built, began, changed] = numbers.map(|number| (number >= 0).then(|| number.into()));
        let setbacks = details
            .setbacks
            .map(|json| serde_json::from_str::<Setbacks>(&json))
            .transpose()
            .ok()?;
        let fact = Fact {
            built,
            began,
            changed,
            definition: origin.0,
            params: origin.1.map(ParamsHash),
            data_version: entry
                .data_version
                .and_then(|hash| NonZeroI64::new(i64::from_le_bytes(hash)))
                .map(DataHash),
            setbacks: setbacks.map(Into::into).unwrap_or_default(),
        };
        facts.insert(&span, fact);
    }
    Some(facts)
}
