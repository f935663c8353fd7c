//! The ledger's record of each entry, and the orders that those records are kept in.

use std::ops::Index;

use super::heap::Heap;

pub(super) type SlotId = u32;

const NONE: SlotId = SlotId::MAX;

/// Where a slot is kept. `Reused` and `Main` are heaps by rank, and the others are queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Free,
    Pinned,
    Absent,
    Window,
    Reused,
    Main,
    Probation,
}

impl Place {
    /// Where the entries of [`Class::Value`](super::Class::Value) are.
    pub const OF_VALUES: [Self; 4] = [Self::Window, Self::Reused, Self::Main, Self::Probation];
    pub const OF_MAIN_SPACE: [Self; 2] = [Self::Main, Self::Probation];

    #[inline]
    fn heap(self) -> Option<usize> {
        [Self::Reused, Self::Main].iter().position(|&heap| heap == self)
    }
}

pub(super) struct Slot {
    pub bytes: u64,
    pub hash: u32,
    pub place: Place,
    /// For the policy's own use.
    pub stamp: u16,
    /// In a heap, the position there.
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

pub(super) struct Slots {
    slots: Vec<Slot>,
    groups: [Group; 7],
    heaps: [Heap; 2],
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
        Self { slots: Vec::new(), groups: [empty; 7], heaps: Default::default() }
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
        debug_assert_eq!(queue.heap(), None);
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

    /// Moves a slot to a heap, or to a new rank within it.
    pub fn rank(&mut self, id: SlotId, place: Place, rank: u64) {
        let heap = place.heap().expect("only heaps have ranks");
        let position = (self[id].place == place).then(|| self[id].previous);
        if position.is_none() {
            self.unlink(id);
            self.enter(id, place);
        }
        self.heaps[heap].put(position, id, rank, note_position(&mut self.slots));
    }

    /// The slot of a heap with the least rank, other than `spared`, and that rank.
    #[inline]
    pub fn least(&self, place: Place, spared: SlotId) -> Option<(SlotId, u64)> {
        self.heaps[place.heap()?].least(spared)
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
        if let Some(heap) = place.heap() {
            return self.heaps[heap].remove(previous, note_position(&mut self.slots));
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
}

#[inline]
fn note_position(slots: &mut [Slot]) -> impl FnMut(SlotId, u32) {
    |id, position| slots[id as usize].previous = position
}

#[cfg(test)]
impl Slots {
    /// Panics unless every link, heap position and total agrees with the slots themselves.
    pub fn check(&self) {
        let queues = [Place::Free, Place::Pinned, Place::Absent, Place::Window, Place::Probation];
        let mut members = Vec::new();
        for (place, heap) in [Place::Reused, Place::Main].into_iter().zip(&self.heaps) {
            let ids = heap.checked_ids();
            assert!(ids.iter().zip(0..).all(|(&id, position)| self[id].previous == position));
            members.push((place, ids));
        }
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
    }
}
