//! A table of shared values, each under a number.

use std::{collections::BTreeMap, sync::Arc};

/// The number by which a client refers to a sandbox or a process.
pub type Handle = u64;

/// Values by their handles. A value is shared, so it can be used while the table is not locked.
pub struct Table<T> {
    entries: BTreeMap<Handle, Arc<T>>,
    /// The highest handle so far. No handle is given out twice.
    last_handle: Handle,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), last_handle: 0 }
    }
}

impl<T> Table<T> {
    /// Adds a value under a new handle, and returns that handle. The first is 1.
    pub fn add(&mut self, value: T) -> Handle {
        let handle = self.last_handle + 1;
        self.insert(handle, value);
        handle
    }

    /// Adds a value under a handle that the client has chosen.
    pub fn insert(&mut self, handle: Handle, value: T) {
        self.last_handle = self.last_handle.max(handle);
        self.entries.insert(handle, Arc::new(value));
    }

    /// Returns the value with this handle, if there is one.
    pub fn get(&self, handle: Handle) -> Option<Arc<T>> {
        self.entries.get(&handle).cloned()
    }

    /// Forgets the value with this handle.
    pub fn remove(&mut self, handle: Handle) {
        self.entries.remove(&handle);
    }

    /// Returns every value, in the order of their handles.
    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.entries.values()
    }

    /// Returns every handle with its value, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&Handle, &Arc<T>)> {
        self.entries.iter()
    }

    /// Returns how many values there are.
    pub fn count(&self) -> usize {
        self.entries.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_is_never_given_out_twice() {
        let mut table = Table::default();
        assert_eq!(table.add("first"), 1);
        table.remove(1);
        assert_eq!(table.add("second"), 2);
        table.insert(7, "chosen");
        assert_eq!(table.add("third"), 8);

        assert_eq!(table.get(1), None);
        assert_eq!(table.get(7).as_deref(), Some(&"chosen"));
        assert_eq!(table.count(), 3);
    }
}
