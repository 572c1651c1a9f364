//! One entry point to every parser, for the property tests and for `cargo fuzz`.

use crate::system::Env;
use crate::{Arch, Build, DeviceId, PciAddress, Probe, Request, host, platforms, simulate, text};

/// Feeds `bytes` to the readers of GGUF, safetensors and configs.
#[cfg(feature = "models")]
pub fn parse_as_model(bytes: &[u8]) {
    crate::weights::parse_as_everything(bytes);
}

/// Feeds `bytes` to every parser. None may panic or hang.
pub fn parse_as_everything(bytes: &[u8]) {
    let text = text::user_file::decode(bytes);
    platforms::parse_as_everything(&text);
    #[cfg(feature = "programs")]
    {
        crate::programs::formats::parse_as_everything(bytes);
        crate::programs::Distribution::parse(&text, &text, std::path::Path::new("/"));
        crate::programs::requirement::Requirement::parse(&text)
            .map(|pin| (pin.allows(&text), pin.least()));
    }
    #[cfg(feature = "models")]
    parse_as_model(bytes);
    host::job_of(&text);
    host::kernel::parse_as_everything(&text);
    host::CpuTimes::parse(&text);
    text::process_stat::Stat::parse(&text);
    if let Some(cache) = host::loader::Cache::parse(bytes) {
        cache.look_up("libcuda.so.1");
    }
    let _ = (
        text::bytes(&text),
        text::version_numbers(&text),
        Arch::from_label(&text),
    );
    let _ = (text.parse::<DeviceId>(), text.parse::<PciAddress>());

    let _ = (
        text::cpu_list::parse(&text),
        text.parse::<crate::LinkLabel>(),
    );
    let _ = crate::parse_size(&text);
    let _ = crate::parse_duration(&text);
    let _ = text.parse::<crate::TorchVersion>();
    if let Some(torch) = crate::InstalledTorch::parse(&text, Some(&text)) {
        torch.wheel(crate::TorchPlatform::LinuxX86_64);
    }

    // Anything else would be taken for the name of a file.
    let rig = if simulate::is_json(&text) {
        &text
    } else {
        "mixed"
    };
    let mut masks = Vec::new();
    for runtime in platforms::PLATFORMS
        .iter()
        .flat_map(|platform| platform.runtimes)
    {
        for name in runtime.mask.iter().flat_map(|rule| rule.variables) {
            // The text's length decides which variables are set.
            if !text.len().is_multiple_of(name.len() % 3 + 1) {
                masks.push((*name, text.clone()));
            }
        }
    }
    let Ok(probe) = Probe::builder().simulate(rig).env(masks).build() else {
        return;
    };
    let snapshot = probe.monitor().snapshot();
    if let Ok(answer) = serde_json::from_str(&text) {
        let _ = snapshot
            .diagnose(None)
            .with_runtime_answers(&snapshot, vec![answer]);
    }
    let _ = crate::judge::placement::place(
        &snapshot,
        &Request::new(2).memory(1),
        &Env::Given([].into()),
    );
    let _ = text
        .parse::<Build>()
        .map(|build| build.check(&probe.survey()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    /// Pieces of the real formats, so that random text gets past each parser's first check.
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "\n", " ", ",", ":", ".", "-", "\"", "/", "=", "{", "}", "[", "]", "0", "1", "0x", "é", "\0", "18446744073709551615", "4294967296",
        "GPU-", "MIG-", "MIG-GPU-", "0000:3b:00.0", "sm_", "gfx", "+PTX", "compute_", "[N/A]", " KiB", " ns", "GiB",
        "drm-client-id:", "drm-pdev: 0:0:0.0\n", "drm-engine-gfx:", "drm-resident-vram0:", "drm-cycles-rcs:", "Model:", "\nGPU 0:0:0.0\n",
        "MIG Device\n", "Index : 0\n", "FB Memory Usage\n", "Total :", "    Processes\n", "GPU instance ID :", "  MIG 1g Device 0: (UUID: ",
        "Unable to determine the device handle for ", "+-o <class AGXAccelerator\n", "\"model\" = ", "\"PerformanceStatistics\" = ", "10de ", "\t2330 ",
        r#"{"devices":["#, r#"{"device":"rbln0","npu":0,"card_power":"#, r#"[{"vendor":"amd""#, r#","vram_mb":"#, r#","count":"#, "}]", "0::/job_", "docker-",
        "slurmstepd.scope/s", "5K1KKYAYG5D00", "-generic", "X-all", "dgpu", "ARCH=", "code=", "cu128", "rocm", "2.8", "+",
        "__version__ = '2.8.0", "'\ncuda: str = '12.8'\n", "'\nhip = '", "#define NVCC_FLAGS_EXTRA ",
        "\tGPU0\tGPU1\tNIC0\tCPU Affinity\n", "GPU0\t X \t", "NV", "SYS\t", "NIC0: ",
        "blacklist ", "options vfio-pci ids=", "install nvidia ", "modprobe.blacklist=", "nvidia", ".ko", "4: ", "ACTIVE", " Gb/sec", "0x0000000000000000 ",
        "Name: a\nVersion: 1\n", "Requires-Dist: ", "torch", "~=", "!=", "*", "(", "; extra == ", "a.so,,",
    ];

    proptest! {
        #![proptest_config(testkit::seeded(3000))]

        #[test]
        fn no_text_panics_a_parser(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)) {
            super::parse_as_everything(pieces.concat().as_bytes());
        }

        #[test]
        fn no_bytes_panic_a_parser(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
            super::parse_as_everything(&bytes);
        }
    }
}
