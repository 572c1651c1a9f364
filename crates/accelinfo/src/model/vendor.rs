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
        /// Amazon's Trainium and Inferentia.
        Aws = "aws",
        /// Google's TPU.
        Google = "google",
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
        /// Intel's software for Gaudi.
        Gaudi = "gaudi",
        /// AWS Neuron.
        Neuron = "neuron",
        /// Google's libtpu.
        Tpu = "tpu",
        /// Windows's own stack, by which its AMD and Intel GPUs are found.
        DirectX = "directx",
    }
}

/// What holds for a vendor's devices, unless a platform knows better.
struct Profile<'a> {
    brand: &'a str,
    kind: Kind,
    backend: Option<Backend>,
}

impl Vendor {
    fn profile(&self) -> Profile<'_> {
        let known = |brand, kind, backend| Profile {
            brand,
            kind,
            backend: Some(backend),
        };
        match self {
            Self::Nvidia => known("NVIDIA", Kind::Gpu, Backend::Cuda),
            Self::Amd => known("AMD", Kind::Gpu, Backend::Rocm),
            Self::Intel => known("Intel", Kind::Gpu, Backend::LevelZero),
            Self::Apple => known("Apple", Kind::Gpu, Backend::Metal),
            Self::Tenstorrent => known("Tenstorrent", Kind::Npu, Backend::TtMetal),
            Self::Rebellions => known("Rebellions", Kind::Npu, Backend::Rbln),
            Self::Furiosa => known("Furiosa", Kind::Npu, Backend::Furiosa),
            Self::Aws => known("AWS", Kind::Npu, Backend::Neuron),
            Self::Google => known("Google", Kind::Npu, Backend::Tpu),
            Self::Other(name) => Profile {
                brand: name.as_str(),
                kind: Kind::Gpu,
                backend: None,
            },
        }
    }

    /// The name as the vendor writes it.
    pub(crate) fn brand(&self) -> &str {
        self.profile().brand
    }

    /// What drives this vendor's devices of that kind, unless a platform knows better.
    pub(crate) fn usual_backend(self, kind: Kind) -> Option<Backend> {
        if self == Self::Amd && kind == Kind::Npu {
            return Some(Backend::Xdna);
        }
        self.profile().backend
    }

    /// What this vendor's devices are, unless a platform knows better.
    pub(crate) fn usual_kind(self) -> Kind {
        self.profile().kind
    }
}
