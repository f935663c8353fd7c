//! Slots by rank, least first. Whoever changes it is told each slot's new position, so that any
//! slot can be ranked anew or removed.

use super::slots::SlotId;

/// Four children share a cache line or two, and halve the depth of a binary heap.
const ARITY: usize = 4;

#[derive(Default)]
pub(super) struct Heap(Vec<Ranked>);

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Ranked {
    rank: u64,
    id: SlotId,
}

impl Heap {
    /// Adds a slot, or gives the one at `position` a new rank.
    pub fn put(
        &mut self,
        position: Option<u32>,
        id: SlotId,
        rank: u64,
        moved: impl FnMut(SlotId, u32),
    ) {
        let ranked = Ranked { rank, id };
        let hole = position.map_or(self.0.len(), |position| position as usize);
        if position.is_none() {
            self.0.push(ranked);
        }
        self.sift(hole, ranked, moved);
    }

    pub fn remove(&mut self, position: u32, moved: impl FnMut(SlotId, u32)) {
        self.0.swap_remove(position as usize);
        if let Some(&last) = self.0.get(position as usize) {
            self.sift(position as usize, last, moved);
        }
    }

    /// The slot with the least rank, other than `spared`, and that rank.
    #[inline]
    pub fn least(&self, spared: SlotId) -> Option<(SlotId, u64)> {
        let mut least = *self.0.first()?;
        if least.id == spared {
            least = self.0[self.least_child(0)?];
        }
        Some((least.id, least.rank))
    }

    /// Puts `ranked` where it belongs, starting from `hole`.
    fn sift(&mut self, mut hole: usize, ranked: Ranked, mut moved: impl FnMut(SlotId, u32)) {
        let mut fill = |heap: &mut Self, hole: usize, ranked: Ranked| {
            heap.0[hole] = ranked;
            moved(ranked.id, hole as u32);
        };
        while let Some(parent) = hole.checked_sub(1).map(|before| before / ARITY)
            && self.0[parent].rank > ranked.rank
        {
            fill(self, hole, self.0[parent]);
            hole = parent;
        }
        while let Some(child) = self.least_child(hole)
            && self.0[child].rank < ranked.rank
        {
            fill(self, hole, self.0[child]);
            hole = child;
        }
        fill(self, hole, ranked);
    }

    #[inline]
    fn least_child(&self, position: usize) -> Option<usize> {
        let first = position * ARITY + 1;
        (first..self.0.len().min(first + ARITY)).min_by_key(|&child| self.0[child].rank)
    }
}

#[cfg(test)]
impl Heap {
    /// By position. Panics unless they are in heap order.
    pub fn checked_ids(&self) -> Vec<SlotId> {
        for (position, ranked) in self.0.iter().enumerate() {
            assert!(self.0[position.saturating_sub(1) / ARITY].rank <= ranked.rank);
        }
        self.0.iter().map(|ranked| ranked.id).collect()
    }
}
