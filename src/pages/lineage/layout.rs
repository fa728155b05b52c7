//! Lays a graph out in layers, from left to right, by Sugiyama's method:
//!
//! 1. Each node goes in a layer to the right of all that it reads.
//! 2. An arrow that skips layers gets a thin *passage* in each, which takes room as a node does. That
//!    keeps it from running behind one. The arrows from one node share their passages.
//! 3. Each layer is sorted by where its neighbours are, back and forth, which undoes most crossings.
//! 4. Each place moves as near to the height of its neighbours as the others in its layer allow.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::data::{NODE_HEIGHT, NODE_WIDTH};

// These lengths are in pixels.
const LAYER_GAP: i32 = 64;
const ROW_GAP: i32 = 16;
const SWEEPS: usize = 8;

/// A node, or a passage for the arrows of one.
#[derive(Default)]
struct Place {
    layer: usize,
    height: i32,
    middle: f64,
    /// The places that it is joined to, in the layers on either side.
    to_the_left: Vec<usize>,
    to_the_right: Vec<usize>,
}

pub struct Layout {
    /// The nodes come first, in their own order.
    places: Vec<Place>,
    /// The passage of a node's arrows through a layer, by the node and the layer.
    passages: BTreeMap<(usize, usize), usize>,
}

impl Layout {
    /// `arrows` are pairs of indices. The nodes must be in dependency order, and an arrow against that
    /// order, which closes a loop, is laid out as if it were turned round.
    pub fn new(node_count: usize, arrows: &[(usize, usize)]) -> Self {
        let mut forward: Vec<(usize, usize)> =
            arrows.iter().map(|&(from, to)| (from.min(to), from.max(to))).collect();
        forward.sort_unstable();
        let places =
            (0..node_count).map(|_| Place { height: NODE_HEIGHT, ..Place::default() }).collect();
        let mut layout = Self { places, passages: BTreeMap::new() };
        layout.assign_layers(&forward);
        forward.iter().for_each(|&(from, to)| layout.join(from, to));
        layout.arrange();
        layout
    }

    fn assign_layers(&mut self, arrows: &[(usize, usize)]) {
        for &(from, to) in arrows {
            self.places[to].layer = self.places[to].layer.max(self.places[from].layer + 1);
        }
        // A node without inputs goes beside its first reader, rather than far to the left.
        for node in (0..self.places.len()).filter(|node| arrows.iter().all(|(_, to)| to != node)) {
            let readers = arrows.iter().filter(|(from, _)| *from == node);
            self.places[node].layer =
                readers.map(|(_, to)| self.places[*to].layer - 1).min().unwrap_or(0);
        }
    }

    fn join(&mut self, from: usize, to: usize) {
        let mut previous = from;
        for layer in self.places[from].layer + 1..=self.places[to].layer {
            let mut next = to;
            if layer < self.places[to].layer {
                next = *self.passages.entry((from, layer)).or_insert(self.places.len());
                if next == self.places.len() {
                    self.places.push(Place { layer, ..Place::default() });
                }
            }
            if !self.places[previous].to_the_right.contains(&next) {
                self.places[previous].to_the_right.push(next);
                self.places[next].to_the_left.push(previous);
            }
            previous = next;
        }
    }

    fn arrange(&mut self) {
        let layer_count = self.places.iter().map(|place| place.layer + 1).max().unwrap_or(0);
        let mut layers = vec![Vec::new(); layer_count];
        self.places.iter().enumerate().for_each(|(index, place)| layers[place.layer].push(index));
        for sweep in 0..=SWEEPS {
            let goes_right = sweep % 2 == 0;
            for step in 0..layer_count {
                let layer = &layers[if goes_right { step } else { layer_count - 1 - step }];
                let wish = |&index: &usize| {
                    let place = &self.places[index];
                    let neighbours =
                        if goes_right { &place.to_the_left } else { &place.to_the_right };
                    let sum: f64 = neighbours.iter().map(|other| self.places[*other].middle).sum();
                    (
                        index,
                        if neighbours.is_empty() {
                            place.middle
                        } else {
                            sum / neighbours.len() as f64
                        },
                    )
                };
                let mut wishes: Vec<(usize, f64)> = layer.iter().map(wish).collect();
                wishes.sort_by(|one, other| one.1.total_cmp(&other.1));
                self.stack(&wishes);
            }
        }
        let top = self
            .places
            .iter()
            .map(|place| place.middle - f64::from(place.height) / 2.0)
            .fold(f64::MAX, f64::min);
        self.places.iter_mut().for_each(|place| place.middle = (place.middle - top).round());
    }

    /// Puts the places of a layer, in this order, as near to the heights that they wish for as they
    /// can be without touching. Places that would touch join in a block, at the mean of their wishes.
    fn stack(&mut self, wishes: &[(usize, f64)]) {
        // With each place's distance from the top of a tight stack taken off, the rule is only that
        // the heights must not decrease.
        let (mut offsets, mut bottom) = (Vec::new(), 0);
        let mut blocks: Vec<(f64, usize)> = Vec::new();
        for &(index, wish) in wishes {
            let offset = f64::from(bottom + self.places[index].height / 2);
            bottom += self.places[index].height + ROW_GAP;
            offsets.push(offset);
            let (mut sum, mut count) = (wish - offset, 1);
            while let Some((earlier_sum, earlier_count)) =
                blocks.pop_if(|(earlier, size)| *earlier / *size as f64 > sum / count as f64)
            {
                (sum, count) = (sum + earlier_sum, count + earlier_count);
            }
            blocks.push((sum, count));
        }
        let heights = blocks
            .into_iter()
            .flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
        for ((&(index, _), offset), height) in wishes.iter().zip(offsets).zip(heights) {
            self.places[index].middle = height + offset;
        }
    }

    /// The left and the top of a node.
    pub fn corner(&self, node: usize) -> (i32, i32) {
        let place = &self.places[node];
        (place.layer as i32 * (NODE_WIDTH + LAYER_GAP), place.middle as i32 - place.height / 2)
    }

    /// The width and the height of the whole graph.
    pub fn size(&self) -> (i32, i32) {
        let far_corners = (0..self.places.len()).map(|index| {
            let (left, top) = self.corner(index);
            (left + NODE_WIDTH, top + self.places[index].height)
        });
        far_corners.fold((0, 0), |size, corner| (size.0.max(corner.0), size.1.max(corner.1)))
    }

    /// An arrow as SVG writes a path: curves between the layers, straight through them, and a head.
    pub fn path(&self, from: usize, to: usize) -> String {
        let (start, end) = (from.min(to), from.max(to));
        let middle = |index: usize| self.places[index].middle as i32;
        let (start_x, mut y) = (self.corner(start).0 + NODE_WIDTH, middle(start));
        let mut path = format!("M{start_x} {y}");
        if from > to {
            path += "m6-4l-6 4l6 4m-6-4";
        }
        for layer in self.places[start].layer + 1..=self.places[end].layer {
            let is_last = layer == self.places[end].layer;
            let next = if is_last { end } else { self.passages[&(start, layer)] };
            let (half, rise) = (LAYER_GAP / 2, middle(next) - y);
            let _ = write!(path, "c{half} 0 {half} {rise} {LAYER_GAP} {rise}");
            y += rise;
            if !is_last {
                let _ = write!(path, "h{NODE_WIDTH}");
            }
        }
        if from < to {
            path += "m-6-4l6 4l-6 4";
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_graph_arrows_point_right_and_nothing_in_a_layer_touches() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let pairs = (0..25).map(|_| (random.usize(0..14), random.usize(0..14)));
            let arrows: Vec<(usize, usize)> = pairs.filter(|(from, to)| from != to).collect();
            let layout = Layout::new(14, &arrows);
            for &(from, to) in &arrows {
                assert!(layout.corner(from.min(to)).0 < layout.corner(from.max(to)).0);
                assert!(layout.path(from, to).starts_with('M'));
            }
            for (index, one) in layout.places.iter().enumerate() {
                for other in layout.places[..index].iter().filter(|other| other.layer == one.layer)
                {
                    assert!(
                        (one.middle - other.middle).abs()
                            > f64::from(one.height + other.height) / 2.0
                    );
                }
            }
        }
    }

    #[test]
    fn two_chains_that_start_crossed_are_uncrossed() {
        let layout = Layout::new(4, &[(0, 3), (1, 2)]);
        assert_eq!(
            (layout.corner(0).1, layout.corner(1).1),
            (layout.corner(3).1, layout.corner(2).1)
        );
    }
}
