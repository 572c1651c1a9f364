//! The question that `fit` takes, and its answer.

use serde::{Deserialize, Serialize};

use crate::model::{DeviceId, Note, NumberFormat, Vendor};

/// How a model is to be run. See [`Probe::fit`](crate::Probe::fit).
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct FitRequest {
    pub(crate) context: Option<u64>,
    pub(crate) sequences: Option<u64>,
    pub(crate) dtype: Option<NumberFormat>,
    pub(crate) cache_type: Option<NumberFormat>,
    pub(crate) vendor: Option<Vendor>,
    pub(crate) busy: bool,
}

impl FitRequest {
    /// Asks about one sequence of 8,192 tokens, or of the model's own context if that is less.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the tokens of each sequence.
    pub fn context(mut self, tokens: impl Into<Option<u64>>) -> Self {
        self.context = tokens.into();
        self
    }

    /// Sets how many sequences are served at once.
    pub fn sequences(mut self, count: impl Into<Option<u64>>) -> Self {
        self.sequences = count.into();
        self
    }

    /// Loads safetensors or a config as this, and not as the files say.
    pub fn dtype(mut self, format: impl Into<Option<NumberFormat>>) -> Self {
        self.dtype = format.into();
        self
    }

    /// Sets the cache's format. The default is f16 for GGUF, and otherwise what the model computes in.
    pub fn cache_type(mut self, format: impl Into<Option<NumberFormat>>) -> Self {
        self.cache_type = format.into();
        self
    }

    /// Takes only this vendor's devices.
    pub fn vendor(mut self, vendor: impl Into<Option<Vendor>>) -> Self {
        self.vendor = vendor.into();
        self
    }

    /// Also takes devices that have other work, as [`Request::busy`](crate::Request::busy) does.
    pub fn busy(mut self, allows_busy: bool) -> Self {
        self.busy = allows_busy;
        self
    }
}

open_enum! {
    /// Whether a model fits on the devices that a job could take now.
    FitVerdict {
        /// It fits with the margin.
        Fits = "fits",
        /// It fits only without the margin.
        Tight = "tight",
        /// It does not fit.
        No = "no",
        /// Its size, or the devices' free memory, is not known.
        Unknown = "unknown",
    }
}

/// What a model needs for inference, and where it fits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fit {
    /// The answer.
    pub verdict: FitVerdict,
    /// The fewest devices that hold the model now. It is empty unless the model fits or is tight.
    pub devices: Vec<DeviceId>,
    /// The file that was read.
    pub model: String,
    /// The family that the files name.
    pub family: Option<String>,
    /// The tokens of each sequence.
    pub context: u64,
    /// How many sequences are served at once.
    pub sequences: u64,
    /// The weights, as they are loaded.
    pub weights_bytes: Option<u64>,
    /// Whether that size is computed, and not read from the files of the weights.
    pub weights_computed: bool,
    /// What most of the weights are kept as, such as `bf16`, `q4_k` or `awq`.
    pub dtype: String,
    /// The cache of all sequences.
    pub cache_bytes: Option<u64>,
    /// What the cache is kept as.
    pub cache_type: NumberFormat,
    /// What is allowed on each device for the runtime's context and scratch; the largest, if they differ. It is not measured.
    pub margin_bytes: u64,
    /// How the model lies on `devices`. If there are none, how it would lie on those that come nearest.
    pub parts: Vec<FitPart>,
    /// The start of the command that takes the devices, or that queues for them if they are only busy.
    pub command: Option<Vec<String>>,
    /// Whether it would fit with the margin if nothing else used the devices.
    pub fits_when_idle: Option<bool>,
    /// If it would not: the longest context that would.
    pub longest_context: Option<u64>,
    /// If it would not: the largest smaller cache type that would.
    pub smaller_cache_type: Option<NumberFormat>,
    /// If it would not: how many devices like the first of `parts` would hold it.
    pub devices_needed: Option<u64>,
    /// What else the user should know.
    pub notes: Vec<Note>,
    /// Whether a rig stood in for the hardware.
    pub simulated: bool,
}

/// One device's part of a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct FitPart {
    /// The device.
    pub device: DeviceId,
    /// What is free on it, and not promised to another job.
    pub available_bytes: Option<u64>,
    /// Its part of the weights.
    pub weights_bytes: Option<u64>,
    /// Its part of the cache.
    pub cache_bytes: Option<u64>,
    /// Its margin.
    pub margin_bytes: u64,
}
