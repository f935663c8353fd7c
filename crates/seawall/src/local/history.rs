//! The heat of keys that have left.

use super::heat::Heat;

pub(super) struct History(Vec<Option<(u32, Heat)>>);

impl History {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn remember(&mut self, hash: u32, heat: Heat, entries: u64) {
        let wanted = (entries as usize * 2).next_power_of_two();
        if self.0.len() < wanted {
            self.0 = vec![None; wanted];
        }
        let index = hash as usize % self.0.len();
        self.0[index] = Some((hash, heat));
    }

    pub fn recall(&mut self, hash: u32) -> Option<Heat> {
        let index = (hash as usize).checked_rem(self.0.len())?;
        let (_, heat) = self.0[index].take_if(|(known, _)| *known == hash)?;
        Some(heat)
    }
}
