//! The size and use of VRAM, which only a query on the render node gives.

use log::debug;

use super::Driver;
use crate::system::Pass;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Vram {
    /// Zero on integrated graphics.
    pub total_bytes: u64,
    pub used_bytes: Option<u64>,
}

/// Asks the driver, which wakes a sleeping card.
pub(super) fn query(pass: &Pass, node: &str, driver: Driver) -> Option<Vram> {
    let node = pass.open_node(node)?;
    let reply = memory_regions(&node, driver)?;
    let vram = Vram::parse(&reply, driver);
    if vram.is_none() {
        debug!(
            "cannot parse the driver's {} bytes on memory regions",
            reply.len()
        );
    }
    vram
}

#[cfg(target_os = "linux")]
use super::ioctl::memory_regions;

#[cfg(not(target_os = "linux"))]
fn memory_regions(_node: &std::fs::File, _driver: Driver) -> Option<Vec<u8>> {
    None
}

impl Vram {
    /// Both replies are a count, padding, and regions that start: class at 0, size at 8, a figure at 16.
    pub fn parse(reply: &[u8], driver: Driver) -> Option<Self> {
        const REGION_BYTES: usize = 88;
        const DEVICE_MEMORY: u16 = 1;
        let header_bytes = if driver == Driver::Xe { 8 } else { 16 };
        let count = u32::from_ne_bytes(*reply.first_chunk()?) as usize;
        let (regions, _) = reply.get(header_bytes..)?.as_chunks::<REGION_BYTES>();

        let mut total_bytes: u64 = 0;
        let mut used_bytes: u64 = 0;
        for region in regions.get(..count)? {
            if !region.starts_with(&DEVICE_MEMORY.to_ne_bytes()) {
                continue;
            }
            let (words, _) = region.as_chunks();
            let size = u64::from_ne_bytes(words[1]);
            let figure = u64::from_ne_bytes(words[2]);
            // xe gives what is used, and i915 what is not.
            let used = match driver {
                Driver::Xe => figure,
                Driver::I915 => size.saturating_sub(figure),
            };
            total_bytes = total_bytes.checked_add(size)?;
            used_bytes = used_bytes.checked_add(used)?;
        }
        // Without CAP_PERFMON both drivers say that nothing is used.
        Some(Self {
            total_bytes,
            used_bytes: (used_bytes > 0).then_some(used_bytes),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(header_bytes: usize, regions: &[(u16, u64, u64)]) -> Vec<u8> {
        let mut bytes = (regions.len() as u32).to_ne_bytes().to_vec();
        bytes.resize(header_bytes, 0);
        for (class, size, figure) in regions {
            bytes.extend(
                [
                    &class.to_ne_bytes()[..],
                    &[0; 6],
                    &size.to_ne_bytes(),
                    &figure.to_ne_bytes(),
                    &[0; 64],
                ]
                .concat(),
            );
        }
        bytes
    }

    #[test]
    fn only_device_regions_count() {
        let expected = Some(Vram {
            total_bytes: 12 << 30,
            used_bytes: Some(1 << 30),
        });
        assert_eq!(
            Vram::parse(
                &reply(8, &[(0, 64 << 30, 5), (1, 12 << 30, 1 << 30)]),
                Driver::Xe
            ),
            expected
        );
        assert_eq!(
            Vram::parse(
                &reply(16, &[(0, 64 << 30, 5), (1, 12 << 30, 11 << 30)]),
                Driver::I915
            ),
            expected
        );
    }

    #[test]
    fn nothing_used_means_unknown() {
        let expected = Some(Vram {
            total_bytes: 6 << 30,
            used_bytes: None,
        });
        assert_eq!(
            Vram::parse(&reply(8, &[(1, 6 << 30, 0)]), Driver::Xe),
            expected
        );
        assert_eq!(
            Vram::parse(&reply(16, &[(1, 6 << 30, 6 << 30)]), Driver::I915),
            expected
        );
    }

    #[test]
    fn a_short_reply_is_no_answer() {
        assert_eq!(Vram::parse(&reply(8, &[(1, 1, 1)])[..50], Driver::Xe), None);
    }
}
