//! The calls that tell what a GPU is joined to.

use std::ffi::{c_uint, c_ulong};

use super::super::status::Status;
use super::{Handle, NO_PCI_INFO, address_in, sys};
use crate::model::{LinkLabel, PciAddress};
use crate::text::cpu_list::{MOST_CPUS, numbers_in};

const MASK_WORDS: usize = (MOST_CPUS / c_ulong::BITS) as usize;

/// What is at the far end of an NVLink.
#[derive(Clone, Copy, PartialEq)]
pub enum Remote {
    Gpu,
    Cpu,
    Switch,
}

impl Handle {
    pub fn is_nvlink_up(&self, link: u32) -> Result<bool, Status> {
        let state = get!(self.target, nvmlDeviceGetNvLinkState(self.raw, link) -> 0)?;
        Ok(state == sys::nvmlEnableState_enum_NVML_FEATURE_ENABLED)
    }

    pub fn nvlink_remote(&self, link: u32) -> Option<Remote> {
        match get!(self.target, nvmlDeviceGetNvLinkRemoteDeviceType(self.raw, link) -> 0).ok()? {
            0 => Some(Remote::Gpu),
            1 => Some(Remote::Cpu),
            2 => Some(Remote::Switch),
            _ => None,
        }
    }

    pub fn nvlink_remote_address(&self, link: u32) -> Option<PciAddress> {
        let info =
            get!(self.target, nvmlDeviceGetNvLinkRemotePciInfo_v2(self.raw, link) -> NO_PCI_INFO);
        address_in(&info.ok()?)
    }

    pub fn pcie_distance(&self, other: &Self) -> Option<LinkLabel> {
        let level =
            get!(self.target, nvmlDeviceGetTopologyCommonAncestor(self.raw, other.raw) -> u32::MAX);
        match level.ok()? {
            0 | 10 => Some(LinkLabel::Pix),
            20 => Some(LinkLabel::Pxb),
            30 => Some(LinkLabel::Phb),
            40 => Some(LinkLabel::Node),
            50 => Some(LinkLabel::Sys),
            _ => None,
        }
    }

    pub fn nearest_cpus(&self) -> Result<Vec<u32>, Status> {
        let mut mask = [0; MASK_WORDS];
        call!(
            self.target,
            nvmlDeviceGetCpuAffinity(self.raw, MASK_WORDS as c_uint, mask.as_mut_ptr())
        )?;
        Ok(numbers_in(&mask))
    }

    pub fn nearest_numa_nodes(&self) -> Result<Vec<u32>, Status> {
        let mut mask = [0; MASK_WORDS];
        let scope = sys::NVML_AFFINITY_SCOPE_NODE;
        call!(
            self.target,
            nvmlDeviceGetMemoryAffinity(self.raw, MASK_WORDS as c_uint, mask.as_mut_ptr(), scope)
        )?;
        Ok(numbers_in(&mask))
    }
}
