//! Finds a type's shape by watching what its `Deserialize` asks for.
//!
//! Each run of `Deserialize` is steered down one path (this field, then that variant), notes what
//! is asked for at its end, and is stopped there with an error. No value has to be built, so a
//! field that is fussy about its data hides nothing. Only tuples need samples: the way to a later
//! member leads through the earlier ones.

mod probe;
mod sample;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use self::probe::{Node, Probe};
use self::sample::Samples;

/// Bounds on types that recurse without a name, or that are vast. What lies beyond is hidden.
const MAX_PATH: usize = 64;
const MAX_NODES: usize = 20_000;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub fingerprint: u64,
    /// Some part is hidden, so the type can change while its fingerprint stays the same.
    pub is_partial: bool,
}

impl Shape {
    pub(super) fn of<T: DeserializeOwned>() -> Self {
        // A `Deserialize` may panic when it is probed. If that cannot be caught, do not probe.
        if cfg!(not(panic = "unwind")) {
            return Self {
                fingerprint: hash(b"unexplored", size_of::<T>() as u64),
                is_partial: true,
            };
        }
        let mut explorer = Explorer {
            run: |probe| drop(T::deserialize(probe)),
            path: Vec::new(),
            ancestors: Vec::new(),
            known: HashMap::new(),
            samples: Samples::default(),
            nodes: 0,
            is_partial: false,
        };
        Self { fingerprint: explorer.explore(), is_partial: explorer.is_partial }
    }
}

struct Explorer {
    run: fn(Probe),
    /// Which child to take at each level.
    path: Vec<usize>,
    ancestors: Vec<Node>,
    /// The hashes of named types that have been explored.
    known: HashMap<Node, u64>,
    samples: Samples,
    nodes: usize,
    is_partial: bool,
}

impl Explorer {
    /// The hash of what lies at the end of the path.
    fn explore(&mut self) -> u64 {
        let node = self.look();
        self.is_partial |= node.hides_fields();
        if node.identity.is_some() {
            if let Some(levels) = self.ancestors.iter().rev().position(|outer| *outer == node) {
                return hash(b"recursion", levels as u64);
            }
            if let Some(known) = self.known.get(&node) {
                return *known;
            }
        }
        let mut total = hash(node.kind.as_bytes(), node.children as u64);
        for name in node.names {
            total = hash(name.as_bytes(), total);
        }
        // A flattened field that is skipped when empty shows nowhere but in its parent's size.
        if node.is_flattening_key()
            && let Some(parent) = self.ancestors.last()
        {
            total = hash(&(parent.size as u64).to_le_bytes(), total);
        }
        self.ancestors.push(node);
        for child in 0..node.children {
            self.path.push(child);
            total = hash(&self.explore().to_le_bytes(), total);
            self.path.pop();
        }
        self.ancestors.pop();
        self.known.insert(node, total);
        total
    }

    fn look(&mut self) -> Node {
        self.nodes += 1;
        if self.path.len() > MAX_PATH || self.nodes > MAX_NODES {
            return Node::HIDDEN;
        }
        loop {
            let mut found = None;
            let probe = Probe { path: &self.path, found: &mut found, samples: &mut self.samples };
            // Whether the run ends in an error or a panic, what counts is what it found.
            let _ = catch_unwind(AssertUnwindSafe(|| (self.run)(probe)));
            let may_retry = self.samples.replace_refused();
            if found.is_some() || !may_retry {
                return found.unwrap_or(Node::HIDDEN);
            }
        }
    }
}
