//! Who made a device, what it is, and what programs it.

open_enum! {
    /// The maker of a device.
    Vendor {
        /// NVIDIA, Jetson included.
        Nvidia = "nvidia",
        /// AMD.
        Amd = "amd",
        /// Intel.
        Intel = "intel",
        /// Apple.
        Apple = "apple",
        /// Tenstorrent.
        Tenstorrent = "tenstorrent",
        /// Rebellions.
        Rebellions = "rebellions",
        /// FuriosaAI.
        Furiosa = "furiosa",
    }
}

open_enum! {
    /// The class of a device.
    Kind {
        /// A GPU, with or without a display.
        Gpu = "gpu",
        /// A processor for neural networks alone.
        Npu = "npu",
    }
}

open_enum! {
    /// The compute stack that drives a device.
    Backend {
        /// NVIDIA's CUDA.
        Cuda = "cuda",
        /// AMD's ROCm and HIP.
        Rocm = "rocm",
        /// The Ryzen AI NPU's XDNA driver.
        Xdna = "xdna",
        /// Intel's Level Zero.
        LevelZero = "level_zero",
        /// Apple's Metal.
        Metal = "metal",
        /// Tenstorrent's TT-Metalium.
        TtMetal = "tt_metal",
        /// Rebellions' RBLN SDK.
        Rbln = "rbln",
        /// FuriosaAI's SDK.
        Furiosa = "furiosa",
    }
}

impl Vendor {
    /// The name as the vendor writes it.
    pub(crate) fn brand(&self) -> &str {
        match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
            Self::Apple => "Apple",
            Self::Tenstorrent => "Tenstorrent",
            Self::Rebellions => "Rebellions",
            Self::Furiosa => "Furiosa",
            Self::Other(name) => name.as_str(),
        }
    }

    /// What drives this vendor's devices of that kind, unless a platform knows better.
    pub(crate) fn usual_backend(self, kind: Kind) -> Option<Backend> {
        Some(match self {
            Self::Nvidia => Backend::Cuda,
            Self::Amd if kind == Kind::Npu => Backend::Xdna,
            Self::Amd => Backend::Rocm,
            Self::Intel => Backend::LevelZero,
            Self::Apple => Backend::Metal,
            Self::Tenstorrent => Backend::TtMetal,
            Self::Rebellions => Backend::Rbln,
            Self::Furiosa => Backend::Furiosa,
            Self::Other(_) => return None,
        })
    }

    /// What this vendor's devices are, unless a platform knows better.
    pub(crate) fn usual_kind(self) -> Kind {
        match self {
            Self::Tenstorrent | Self::Rebellions | Self::Furiosa => Kind::Npu,
            _ => Kind::Gpu,
        }
    }
}
