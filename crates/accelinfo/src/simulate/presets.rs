//! Machines that are built in. Each device reports only what its real platform would.

use super::workload::{Workload, fraction, mix};
use super::{Member, Rig};
use crate::model::{
    Arch, Device, DeviceId, DeviceStatus, Host, Kind, MigInstance, PciAddress, Process, Sample,
    Vendor,
};

/// The names of the built-in rigs. Their values are illustrative, and may change in any release.
pub const PRESETS: &[&str] = &["dgx-h100", "mixed", "mig", "apu-laptop"];

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Model {
    vendor: Vendor,
    name: &'static str,
    arch: Option<&'static str>,
    memory_mib: u64,
    watts: f64,
    unified: bool,
}

const fn model(
    vendor: Vendor,
    name: &'static str,
    arch: &'static str,
    memory_mib: u64,
    watts: f64,
) -> Model {
    Model {
        vendor,
        name,
        arch: Some(arch),
        memory_mib,
        watts,
        unified: false,
    }
}

const H100: Model = model(
    Vendor::Nvidia,
    "NVIDIA H100 80GB HBM3",
    "sm_90",
    81559,
    700.0,
);
const A100: Model = model(
    Vendor::Nvidia,
    "NVIDIA A100-SXM4-80GB",
    "sm_80",
    81920,
    400.0,
);
const RADEON_890M: Model = Model {
    unified: true,
    ..model(Vendor::Amd, "AMD Radeon 890M", "gfx1150", 15680, 28.0)
};
const MIXED: [Model; 7] = [
    model(
        Vendor::Nvidia,
        "NVIDIA GeForce RTX 4090",
        "sm_89",
        24564,
        450.0,
    ),
    model(Vendor::Amd, "AMD Instinct MI300X", "gfx942", 196592, 750.0),
    Model {
        arch: None,
        ..model(Vendor::Intel, "Intel Arc B580", "", 12216, 190.0)
    },
    Model {
        unified: true,
        ..model(Vendor::Apple, "Apple M4 Pro", "g16", 36864, 0.0)
    },
    model(
        Vendor::Tenstorrent,
        "Tenstorrent p150a",
        "blackhole",
        32768,
        150.0,
    ),
    Model {
        arch: None,
        ..model(Vendor::Rebellions, "RBLN-CA22", "", 16096, 90.0)
    },
    model(Vendor::Furiosa, "Furiosa RNGD", "rngd", 48640, 150.0),
];

/// Accounts and the programs that they run.
const JOBS: [(&str, &str); 4] = [
    ("train", "python"),
    ("serve", "vllm"),
    ("eval", "python"),
    ("vision", "torchrun"),
];

pub(super) fn build(name: &str, seed: u64) -> Option<Rig> {
    let name = *PRESETS
        .iter()
        .find(|preset| preset.eq_ignore_ascii_case(name))?;
    let mut builder = Builder {
        seed,
        members: Vec::new(),
    };
    let (cpu_packages, ram_gib) = match name {
        "dgx-h100" => builder.dgx(),
        "mixed" => builder.mixed(),
        "mig" => builder.mig(),
        _ => builder.laptop(),
    };
    let host = Host {
        name: Some(if seed == 0 {
            name.to_owned()
        } else {
            format!("{name}-{seed:04}")
        }),
        cpu_packages: Some(cpu_packages),
        memory_total_bytes: Some(ram_gib << 30),
        memory_available_bytes: Some((ram_gib << 30) / 4 * 3),
        memory_limit_bytes: None,
    };
    Some(Rig {
        host,
        notes: Vec::new(),
        members: builder.members,
    })
}

struct Builder {
    seed: u64,
    members: Vec<Member>,
}

/// Each preset adds its devices, and returns the host's CPU packages and GiB of RAM.
impl Builder {
    fn dgx(&mut self) -> (u32, u64) {
        let busy = if self.seed == 0 {
            5
        } else {
            mix(self.seed, 0) % 9
        };
        for index in 0..8 {
            let job = (u64::from(index) < busy).then_some(u64::from(index / 4));
            self.add(H100, DeviceId::new(Vendor::Nvidia, index), job)
                .status
                .device
                .numa_node = Some(index / 4);
        }
        (2, 2015)
    }

    fn mixed(&mut self) -> (u32, u64) {
        for (model, position) in MIXED.into_iter().zip(0..) {
            self.add(
                model,
                DeviceId::new(model.vendor, 0),
                (position % 3 != 1).then_some(position),
            );
        }
        (2, 512)
    }

    fn mig(&mut self) -> (u32, u64) {
        const INSTANCES: [(&str, u64, u32); 4] = [
            ("3g.40gb", 40192, 2),
            ("2g.20gb", 19968, 3),
            ("1g.10gb", 9728, 9),
            ("1g.10gb", 9728, 10),
        ];
        let board = DeviceId::new(Vendor::Nvidia, 0);
        let address = self.add(A100, board, Some(0)).status.device.pci_address;
        let mut used_bytes = 0;
        for ((profile, memory_mib, gpu_instance), slot) in INSTANCES.into_iter().zip(0..) {
            let instance = &mut self
                .add(
                    Model { memory_mib, ..A100 },
                    board.with_partition(slot),
                    (slot < 2).then_some(slot.into()),
                )
                .status;
            let device = &mut instance.device;
            device.name = format!("{} MIG {profile}", A100.name);
            device.uuid = device
                .uuid
                .as_ref()
                .map(|uuid| uuid.replace("GPU-", "MIG-"));
            (device.pci_address, device.mig) = (
                address,
                Some(MigInstance {
                    gpu_instance,
                    compute_instance: 0,
                }),
            );
            let memory = instance.memory();
            used_bytes += memory.used_bytes.unwrap_or(0);
            instance.sample = Some(Sample {
                memory_used_bytes: memory.used_bytes,
                memory_available_bytes: memory.available_bytes,
                ..Sample::default()
            });
        }
        let board = &mut self.members[0].status;
        (board.device.partitioned, board.processes) = (true, None);
        let (memory_used_bytes, memory_available_bytes) =
            (Some(used_bytes), Some(A100.memory_mib * MIB - used_bytes));
        board.sample = board.sample.take().map(|sample| Sample {
            utilization_percent: None,
            memory_used_bytes,
            memory_available_bytes,
            ..sample
        });
        self.add(A100, DeviceId::new(Vendor::Nvidia, 1), None);
        (2, 503)
    }

    fn laptop(&mut self) -> (u32, u64) {
        self.add(RADEON_890M, DeviceId::new(Vendor::Amd, 0), Some(1));
        let npu = Device {
            unified_memory: Some(true),
            ..Device::new(DeviceId::new(Vendor::Amd, 1), Kind::Npu, "AMD Ryzen AI NPU")
        };
        self.members
            .push(DeviceStatus::new(npu, Sample::default()).into());
        (1, 31)
    }

    /// Adds a device that runs the machine's `job`th job, or is idle.
    fn add(&mut self, model: Model, id: DeviceId, job: Option<u64>) -> &mut Member {
        let position = self.members.len();
        let seed = mix(self.seed, 100 + position as u64);
        let job = job.map(|job| mix(self.seed, 10 + job));
        let used_bytes = job.map_or(0, |job| {
            (model.memory_mib as f64 * (0.35 + 0.55 * fraction(job, 0) + 0.04 * fraction(seed, 0)))
                as u64
                * MIB
        });
        let process = job.map(|job| {
            let (user, command) = JOBS[job as usize % JOBS.len()];
            let slurm_job = Some((4000 + job % 900).to_string()).filter(|_| !model.unified);
            let pid = (20_000 + job % 9000) as u32 + position as u32;
            Process {
                user: Some(user.into()),
                command: Some(command.into()),
                memory_bytes: Some(used_bytes),
                slurm_job,
                ..Process::new(pid)
            }
        });
        let mut status =
            DeviceStatus::new(device(model, id, seed, position), sample(model, used_bytes));
        status.processes = (model.vendor != Vendor::Apple).then(|| process.into_iter().collect());
        if matches!(model.vendor, Vendor::Tenstorrent | Vendor::Furiosa) {
            status
                .processes
                .iter_mut()
                .flatten()
                .for_each(|process| process.memory_bytes = None);
            status
                .sample
                .iter_mut()
                .for_each(|sample| sample.held = Some(job.is_some()));
        }
        self.members.push(Member {
            status,
            workload: Some(Workload {
                seed,
                busy: job.is_some(),
                full_power_watts: model.watts,
            }),
        });
        &mut self.members[position]
    }
}

fn device(model: Model, id: DeviceId, seed: u64, position: usize) -> Device {
    let digits = format!("{:016x}{:016x}", mix(seed, 1), mix(seed, 2));
    let dashed = [
        &digits[..8],
        &digits[8..12],
        &digits[12..16],
        &digits[16..20],
        &digits[20..],
    ]
    .join("-");
    let (uuid, driver_version, library_version) = match model.vendor {
        Vendor::Nvidia => (
            Some(format!("GPU-{dashed}")),
            Some("580.95.05"),
            Some("13.0"),
        ),
        Vendor::Amd => (
            Some(format!("GPU-{}", &digits[..16])).filter(|_| !model.unified),
            None,
            Some("7.0.2"),
        ),
        Vendor::Rebellions | Vendor::Furiosa => (Some(dashed), None, None),
        _ => (None, None, None),
    };
    Device {
        uuid,
        pci_address: (model.vendor != Vendor::Apple).then_some(PciAddress {
            domain: 0,
            bus: 0x18 + 0x19 * position as u8,
            device: 0,
            function: 0,
        }),
        arch: model.arch.map(Arch::from_label),
        driver_version: driver_version.map(str::to_owned),
        library_version: library_version.map(str::to_owned),
        memory_total_bytes: Some(model.memory_mib * MIB),
        unified_memory: Some(model.unified),
        ..Device::new(id, model.vendor.usual_kind(), model.name)
    }
}

/// A zero marks a value that the workload then moves.
fn sample(model: Model, used_bytes: u64) -> Sample {
    let vendor = model.vendor;
    let (has_memory, has_sensors, is_nvidia) = (
        vendor != Vendor::Tenstorrent,
        vendor != Vendor::Apple,
        vendor == Vendor::Nvidia,
    );
    Sample {
        memory_used_bytes: has_memory.then_some(used_bytes),
        memory_available_bytes: has_memory.then_some(model.memory_mib * MIB - used_bytes),
        utilization_percent: (has_memory && vendor != Vendor::Intel).then_some(0.0),
        temperature_celsius: has_sensors.then_some(0.0),
        power_watts: has_sensors.then_some(0.0),
        power_limit_watts: (has_sensors && vendor != Vendor::Rebellions).then_some(model.watts),
        energy_joules: is_nvidia.then_some(model.watts * 86_400.0),
        core_clock_mhz: is_nvidia.then_some(if used_bytes > 0 { 1980.0 } else { 345.0 }),
        memory_clock_mhz: is_nvidia.then_some(2619.0),
        throttle_reasons: is_nvidia.then(Vec::new),
        ecc_corrected_errors: is_nvidia.then_some(0),
        ecc_uncorrected_errors: is_nvidia.then_some(0),
        ..Sample::default()
    }
}
