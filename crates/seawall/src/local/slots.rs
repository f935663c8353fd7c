//! The ledger's record of each entry, and the orders that those records are kept in.

use std::ops::Index;

pub(super) type SlotId = u32;

const NONE: SlotId = SlotId::MAX;
/// Four children share a cache line or two, and halve the depth of a binary heap.
const HEAP_ARITY: usize = 4;

/// Where a slot is kept. `Main` is a heap by rank, and the others are queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Free,
    Pinned,
    Absent,
    Window,
    Main,
    Probation,
}

impl Place {
    /// Where the entries of [`Class::Value`](super::Class::Value) are.
    pub const OF_VALUES: [Self; 3] = [Self::Window, Self::Main, Self::Probation];
}

pub(super) struct Slot {
    pub bytes: u64,
    pub hash: u32,
    pub place: Place,
    /// For the policy's own use.
    pub stamp: u16,
    /// In `Main`, the position in the heap.
    previous: SlotId,
    next: SlotId,
}

#[derive(Clone, Copy)]
struct Group {
    front: SlotId,
    back: SlotId,
    len: u64,
    bytes: u128,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Ranked {
    rank: u64,
    id: SlotId,
}

pub(super) struct Slots {
    slots: Vec<Slot>,
    groups: [Group; 6],
    heap: Vec<Ranked>,
}

impl Index<SlotId> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, id: SlotId) -> &Slot {
        &self.slots[id as usize]
    }
}

impl Slots {
    pub fn new() -> Self {
        let empty = Group { front: NONE, back: NONE, len: 0, bytes: 0 };
        Self { slots: Vec::new(), groups: [empty; 6], heap: Vec::new() }
    }

    /// How many slots there are, free ones included.
    #[inline]
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn len(&self, place: Place) -> u64 {
        self.groups[place as usize].len
    }

    #[inline]
    pub fn bytes(&self, place: Place) -> u128 {
        self.groups[place as usize].bytes
    }

    /// How many values there are, and their bytes.
    #[inline]
    pub fn values(&self) -> (u64, u128) {
        self.total(Place::OF_VALUES)
    }

    /// How many entries those places hold, and their bytes.
    #[inline]
    pub fn total<const N: usize>(&self, places: [Place; N]) -> (u64, u128) {
        let groups = places.map(|place| &self.groups[place as usize]);
        groups.iter().fold((0, 0), |(len, bytes), group| (len + group.len, bytes + group.bytes))
    }

    #[inline]
    pub fn stamp(&mut self, id: SlotId, stamp: u16) {
        self.slots[id as usize].stamp = stamp;
    }

    /// A free slot for an entry, which the caller must then move to its place.
    pub fn claim(&mut self, hash: u32, bytes: u64) -> SlotId {
        let mut id = self.groups[Place::Free as usize].back;
        if id == NONE {
            assert!(self.count() < NONE as usize, "over 4 billion entries");
            id = self.count() as SlotId;
            self.slots.push(Slot {
                bytes: 0,
                hash,
                place: Place::Free,
                stamp: 0,
                previous: NONE,
                next: NONE,
            });
            self.link(id, Place::Free);
        }
        self.slots[id as usize].hash = hash;
        self.set_bytes(id, bytes);
        id
    }

    #[inline]
    pub fn set_bytes(&mut self, id: SlotId, bytes: u64) {
        let slot = &mut self.slots[id as usize];
        let group = &mut self.groups[slot.place as usize];
        group.bytes = group.bytes - u128::from(slot.bytes) + u128::from(bytes);
        slot.bytes = bytes;
    }

    /// Moves a slot to the back of a queue.
    pub fn enqueue(&mut self, id: SlotId, queue: Place) {
        debug_assert_ne!(queue, Place::Main);
        self.unlink(id);
        self.link(id, queue);
    }

    /// The first slot of a queue, other than `spared`.
    #[inline]
    pub fn front(&self, queue: Place, spared: SlotId) -> Option<SlotId> {
        let front = self.groups[queue as usize].front;
        let id = if front == spared { self[front].next } else { front };
        (id != NONE).then_some(id)
    }

    /// Moves a slot to `Main`, or to a new rank within it.
    pub fn rank(&mut self, id: SlotId, rank: u64) {
        if self[id].place != Place::Main {
            self.unlink(id);
            self.enter(id, Place::Main);
            self.slots[id as usize].previous = self.heap.len() as SlotId;
            self.heap.push(Ranked { rank, id });
        }
        self.sift(self[id].previous as usize, Ranked { rank, id });
    }

    /// The slot of `Main` with the least rank, other than `spared`, and that rank.
    #[inline]
    pub fn least(&self, spared: SlotId) -> Option<(SlotId, u64)> {
        let mut least = *self.heap.first()?;
        if least.id == spared {
            least = self.heap[self.least_child(0)?];
        }
        Some((least.id, least.rank))
    }

    #[inline]
    fn enter(&mut self, id: SlotId, place: Place) {
        let slot = &mut self.slots[id as usize];
        let group = &mut self.groups[place as usize];
        slot.place = place;
        group.len += 1;
        group.bytes += u128::from(slot.bytes);
    }

    #[inline]
    fn link(&mut self, id: SlotId, queue: Place) {
        self.enter(id, queue);
        let group = &mut self.groups[queue as usize];
        let previous = std::mem::replace(&mut group.back, id);
        match previous {
            NONE => group.front = id,
            _ => self.slots[previous as usize].next = id,
        }
        let slot = &mut self.slots[id as usize];
        (slot.previous, slot.next) = (previous, NONE);
    }

    #[inline]
    fn unlink(&mut self, id: SlotId) {
        let Slot { bytes, place, previous, next, .. } = self[id];
        let group = &mut self.groups[place as usize];
        group.len -= 1;
        group.bytes -= u128::from(bytes);
        if place == Place::Main {
            return self.remove_from_heap(previous as usize);
        }
        match previous {
            NONE => group.front = next,
            _ => self.slots[previous as usize].next = next,
        }
        match next {
            NONE => group.back = previous,
            _ => self.slots[next as usize].previous = previous,
        }
    }

    fn remove_from_heap(&mut self, position: usize) {
        self.heap.swap_remove(position);
        if let Some(&moved) = self.heap.get(position) {
            self.sift(position, moved);
        }
    }

    /// Puts `ranked` where it belongs, starting from the hole at `position`.
    fn sift(&mut self, mut position: usize, ranked: Ranked) {
        while position > 0 {
            let parent = (position - 1) / HEAP_ARITY;
            if self.heap[parent].rank <= ranked.rank {
                break;
            }
            self.put_in_heap(position, self.heap[parent]);
            position = parent;
        }
        while let Some(child) = self.least_child(position)
            && self.heap[child].rank < ranked.rank
        {
            self.put_in_heap(position, self.heap[child]);
            position = child;
        }
        self.put_in_heap(position, ranked);
    }

    #[inline]
    fn least_child(&self, position: usize) -> Option<usize> {
        let first = position * HEAP_ARITY + 1;
        (first..self.heap.len().min(first + HEAP_ARITY)).min_by_key(|&child| self.heap[child].rank)
    }

    #[inline]
    fn put_in_heap(&mut self, position: usize, ranked: Ranked) {
        self.heap[position] = ranked;
        self.slots[ranked.id as usize].previous = position as SlotId;
    }
}

#[cfg(test)]
impl Slots {
    /// Panics unless every link, heap position and total agrees with the slots themselves.
    pub fn check(&self) {
        let queues = [Place::Free, Place::Pinned, Place::Absent, Place::Window, Place::Probation];
        let mut members = vec![(Place::Main, self.heap.iter().map(|ranked| ranked.id).collect())];
        for queue in queues {
            let (mut ids, mut previous) = (Vec::new(), NONE);
            let mut id = self.groups[queue as usize].front;
            while id != NONE {
                assert_eq!(self[id].previous, previous);
                ids.push(id);
                (previous, id) = (id, self[id].next);
            }
            assert_eq!(self.groups[queue as usize].back, previous);
            members.push((queue, ids));
        }
        for (place, ids) in &members {
            assert!(ids.iter().all(|&id| self[id].place == *place));
            let bytes = ids.iter().map(|&id| u128::from(self[id].bytes)).sum();
            assert_eq!(self.total([*place]), (ids.len() as u64, bytes));
        }
        assert_eq!(members.iter().map(|(_, ids)| ids.len()).sum::<usize>(), self.count());
        for (position, ranked) in self.heap.iter().enumerate() {
            assert_eq!(self[ranked.id].previous as usize, position);
            assert!(self.heap[position.saturating_sub(1) / HEAP_ARITY].rank <= ranked.rank);
        }
    }
}
