//! Which number formats a GPU computes in. docs/fit.md names the sources.

use super::builds::torch::intel;
use crate::model::NumberFormat::{self, *};
use crate::model::{Arch, Device, Kind, Vendor};

/// The first compute capability that has each format.
const NVIDIA: [(NumberFormat, (u32, u32)); 6] = [
    (F32, (1, 0)),
    (F16, (5, 3)),
    (Int8, (6, 1)),
    (Bf16, (8, 0)),
    (Fp8, (8, 9)),
    (Fp4, (10, 0)),
];

/// How the names of some architectures start, the formats that they have, and those that they lack.
type Generation = (
    Vendor,
    &'static [&'static str],
    &'static [NumberFormat],
    &'static [NumberFormat],
);

#[rustfmt::skip]
const GENERATIONS: [Generation; 9] = [
    (Vendor::Amd, &["gfx900", "gfx902", "gfx909", "gfx90c", "gfx101"], &[F32, F16], &[Bf16, Fp8, Fp4]),
    (Vendor::Amd, &["gfx906", "gfx103"], &[F32, F16, Int8], &[Bf16, Fp8, Fp4]),
    (Vendor::Amd, &["gfx908", "gfx90a", "gfx110", "gfx115"], &[F32, F16, Int8, Bf16], &[Fp8, Fp4]),
    (Vendor::Amd, &["gfx94", "gfx120"], &[F32, F16, Int8, Bf16, Fp8], &[Fp4]),
    (Vendor::Amd, &["gfx950"], &[F32, F16, Int8, Bf16, Fp8, Fp4], &[]),
    (Vendor::Intel, &["mtl"], &[F32, F16, Int8], &[Bf16, Fp8, Fp4]),
    (Vendor::Intel, &["dg2", "pvc", "arl-h", "lnl", "bmg", "ptl"], &[F32, F16, Int8, Bf16], &[Fp8, Fp4]),
    (Vendor::Apple, &["g13", "g14", "g15", "g16"], &[F32, F16, Bf16], &[Fp8, Fp4]),
    (Vendor::Apple, &["g17"], &[F32, F16, Bf16], &[]),
];

impl Device {
    /// Returns an NVIDIA GPU's compute capability, which compares as numbers do: `(10, 0) > (8, 0)`.
    ///
    /// It is `None` for other vendors, whose numbers do not rise with what a GPU can do. Ask
    /// [`supports`](Self::supports) there.
    pub fn capability(&self) -> Option<(u32, u32)> {
        match self.arch {
            Some(Arch::Sm { major, minor }) => Some((major, minor)),
            _ => None,
        }
    }

    /// Returns whether it computes in a [`NumberFormat`], given as such or by its name.
    ///
    /// It is `None` where no source says, and for a name that is no format's. A runtime may still
    /// emulate a format that the GPU lacks.
    ///
    /// ```
    /// let probe = accelinfo::Probe::builder().simulate("a100-bridged").build()?;
    /// let gpu = &probe.survey().devices[0];
    /// assert!(gpu.capability() >= Some((8, 0)));
    /// assert_eq!((gpu.supports("bf16"), gpu.supports("fp8")), (Some(true), Some(false)));
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    pub fn supports(&self, format: impl TryInto<NumberFormat>) -> Option<bool> {
        let format = format.try_into().ok()?;
        if let Some(capability) = self.capability() {
            let (_, first) = NVIDIA.iter().find(|(known, _)| *known == format)?;
            return Some(capability >= *first);
        }
        let arch = match (self.vendor, self.kind) {
            (Vendor::Intel, Kind::Gpu) => intel::family_of(self)?.to_owned(),
            _ => self.arch_label()?,
        };
        let (_, _, has, lacks) = GENERATIONS.iter().find(|(vendor, starts, ..)| {
            *vendor == self.vendor && starts.iter().any(|start| arch.starts_with(start))
        })?;
        (has.contains(&format) || lacks.contains(&format)).then(|| has.contains(&format))
    }
}
