//! How many nodes, devices, users and notes an answer may describe. A finding or an Xid code counts as a note.
//!
//! Each takes about a kilobyte here, and one short series is enough to name it. Real agents spend
//! more than 512 bytes of series on each, so an answer that spends less is refused.

const BYTES_EACH: usize = 512;
/// Any answer may have these, as a node that is down has only one series.
const LEAST: usize = 20_000;
const MOST: usize = 200_000;

pub struct Room {
    limit: usize,
    taken: usize,
}

impl Room {
    pub fn for_answer(bytes: usize) -> Self {
        let limit = (LEAST + bytes / BYTES_EACH).min(MOST);
        Self { limit, taken: 0 }
    }

    pub fn take(&mut self, count: usize) -> Result<(), String> {
        self.taken += count;
        if self.taken > self.limit {
            return Err(format!(
                "its answer has more than {} nodes, devices, users and notes, the limit for its size",
                self.limit
            ));
        }
        Ok(())
    }
}
