//! The kernel's graphics subsystem: render nodes, and the usage that it reports for each client.

use std::collections::HashSet;

use super::nodes;
use super::pci::Function;
use super::sensor::{Counter, Holder, PidSpace};
use crate::model::PciAddress;
use crate::system::{Files, Pass};
use crate::text;

/// The `N` of the function's `/dev/dri/renderDN`.
pub(crate) fn render_minor(files: &Files, function: &Function) -> Option<u32> {
    files
        .numbered(function.dir.join("drm"), "renderD", "")
        .first()
        .map(|(minor, _)| *minor)
}

pub(crate) fn render_node(minor: u32) -> String {
    format!("/dev/dri/renderD{minor}")
}

/// Which of a client's memory is the device's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Regions {
    Vram,
    All,
}

pub(super) struct Client {
    pid: u32,
    address: PciAddress,
    id: u64,
    vram_bytes: Option<u64>,
    all_bytes: Option<u64>,
    load: Vec<Counter>,
}

struct Clients(Option<Vec<Client>>);

/// The processes with a DRM client on the device at `address`.
pub(crate) fn holders(pass: &Pass, address: PciAddress, regions: Regions) -> Option<Vec<Holder>> {
    let clients = pass.once(|| Clients(scan(pass)));
    Some(Holder::merge(
        clients
            .0
            .as_ref()?
            .iter()
            .filter(|client| client.address == address)
            .map(|client| {
                let bytes = if regions == Regions::Vram {
                    client.vram_bytes
                } else {
                    client.all_bytes
                };
                Holder {
                    load: client.load.clone(),
                    ..Holder::new(client.pid, PidSpace::Ours, bytes)
                }
            }),
    ))
}

fn scan(pass: &Pass) -> Option<Vec<Client>> {
    let open = nodes::open_nodes(pass);
    let drm =
        open.0.as_ref()?.iter().filter(|open| {
            open.node.starts_with("/dev/dri/") || open.node.starts_with("/dev/accel/")
        });
    let clients = drm.filter_map(|open| {
        Client::parse(
            open.pid,
            &pass
                .files
                .text(format!("/proc/{}/fdinfo/{}", open.pid, open.descriptor))?,
        )
    });
    // Duplicated and inherited descriptors repeat a client, also across processes.
    let mut seen = HashSet::new();
    Some(
        clients
            .filter(|client| seen.insert((client.address, client.id)))
            .collect(),
    )
}

impl Client {
    pub(super) fn parse(pid: u32, fdinfo: &str) -> Option<Self> {
        let field = |key: &str| text::field(fdinfo, key, ':');
        let with_prefix = |prefix: &'static str| {
            text::pairs(fdinfo, ':')
                .filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value)))
        };
        let id = field("drm-client-id")?.parse().ok()?;

        // amdgpu gives the same figure under an old and a new key.
        let memory_prefix = if with_prefix("drm-resident-").next().is_some() {
            "drm-resident-"
        } else {
            "drm-memory-"
        };
        let bytes_in = |wanted: fn(&str) -> bool| {
            let sizes = with_prefix(memory_prefix).filter(|(region, _)| wanted(region));
            sizes
                .filter_map(|(_, size)| text::bytes(size))
                .reduce(u64::saturating_add)
        };

        let counter = |engine: &str, busy: &str, elapsed| {
            let capacity = field(&format!("drm-engine-capacity-{engine}"))
                .and_then(|count| count.parse().ok());
            Some(Counter {
                engine: engine.to_owned(),
                source: id,
                busy: busy.parse().ok()?,
                elapsed,
                capacity: capacity.unwrap_or(1),
            })
        };
        const MOST_ENGINES: usize = 32;
        let timed = with_prefix("drm-engine-")
            .take(MOST_ENGINES)
            .filter_map(|(engine, time)| counter(engine, time.strip_suffix("ns")?.trim(), None));
        let cycled =
            with_prefix("drm-cycles-")
                .take(MOST_ENGINES)
                .filter_map(|(engine, cycles)| {
                    counter(
                        engine,
                        cycles,
                        Some(field(&format!("drm-total-cycles-{engine}"))?.parse().ok()?),
                    )
                });

        Some(Self {
            pid,
            address: field("drm-pdev")?.parse().ok()?,
            id,
            vram_bytes: bytes_in(|region| {
                region.starts_with("vram") || region.starts_with("local")
            }),
            all_bytes: bytes_in(|_| true),
            load: timed.chain(cycled).collect(),
        })
    }
}
