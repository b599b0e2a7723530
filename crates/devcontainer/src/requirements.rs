//! What a dev container says that it needs of the machine: `hostRequirements`.

use common::Result;
use policy::{Policy, Size};

use crate::{
    document::Node,
    fields::{Fields, Reader},
};

/// The least that a dev container needs. It raises no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requirements {
    cpus: u32,
    memory: u64,
    storage: u64,
    gpu: bool,
}

impl Requirements {
    pub(crate) fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self> {
        let mut fields = Fields::of(node)?;
        let mut requirements = Self::default();
        if let Some(cpus) = fields.take("cpus") {
            requirements.cpus =
                cpus.text()?.parse().map_err(|_| cpus.error("must be a whole number"))?;
        }
        requirements.memory = read_size(fields.take("memory"))?;
        requirements.storage = read_size(fields.take("storage"))?;
        if let Some(gpu) = fields.take("gpu") {
            requirements.gpu = !matches!(gpu.text(), Ok("false" | "optional"));
        }
        fields.ignore_rest("hostRequirements.", reader);
        Ok(requirements)
    }

    /// Returns the greater of each need.
    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            cpus: self.cpus.max(other.cpus),
            memory: self.memory.max(other.memory),
            storage: self.storage.max(other.storage),
            gpu: self.gpu || other.gpu,
        }
    }

    /// Describes each need that a sandbox under `policy` does not meet, with the option for it.
    pub fn shortfalls(self, policy: &Policy) -> Vec<String> {
        let limits = policy.limits;
        let mut shortfalls = Vec::new();
        if self.cpus.saturating_mul(1000) > limits.cpus.0 {
            shortfalls.push(format!("{} CPUs, and has {} (`--cpus`)", self.cpus, limits.cpus));
        }
        for (needed, limit, what) in
            [(self.memory, limits.memory, "memory"), (self.storage, limits.disk, "disk")]
        {
            if needed > limit.0 {
                let needed = Size(needed).rounded();
                let limit = limit.rounded();
                shortfalls.push(format!("{needed} of {what}, and has {limit} (`--{what}`)"));
            }
        }
        if self.gpu && !policy.system.has_gpu() {
            shortfalls.push("a GPU, and has none (`--gpu`)".into());
        }
        shortfalls.iter().map(|need| format!("the dev container asks for {need}")).collect()
    }
}

fn read_size(node: Option<&Node>) -> Result<u64> {
    let Some(node) = node else { return Ok(0) };
    let text = node.text()?;
    let bytes = text.parse().or_else(|_| text.parse().map(|Size(bytes)| bytes));
    bytes.map_err(|_| node.error("must be a size, such as 4gb"))
}
