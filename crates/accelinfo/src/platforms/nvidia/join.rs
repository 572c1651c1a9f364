//! Joins the GPUs that the driver lists to the boards on the bus.
//!
//! Boards stay in PCI order whatever order the driver has, so NVML and `nvidia-smi` give the same ids.

use super::board::Board;
use super::facts::Listed;
use crate::model::PciAddress;

pub(super) fn join(boards: &mut Vec<Board>, gpus: Vec<Listed>) {
    let claimed: Vec<PciAddress> = gpus.iter().filter_map(|gpu| gpu.facts.address).collect();
    // The place after the board of the GPU before.
    let mut next = 0;
    for gpu in in_pci_order(gpus) {
        let known = match gpu.facts.address {
            Some(address) => boards
                .iter()
                .position(|board| board.address() == Some(address) && board.listed.is_none()),
            None if gpu.facts.is_integrated() => None,
            None => unclaimed_board(boards, &claimed, next),
        };
        let position = match known {
            Some(position) => position,
            None => insert_board(boards, next, gpu.facts.address),
        };
        boards[position].listed = Some(gpu);
        next = position + 1;
    }
}

/// A GPU that gives no address keeps its place in the list, and the others are sorted around it.
fn in_pci_order(mut gpus: Vec<Listed>) -> Vec<Listed> {
    let places: Vec<usize> = (0..gpus.len())
        .filter(|&place| gpus[place].facts.address.is_some())
        .collect();
    let mut addressed: Vec<Listed> = places
        .iter()
        .map(|&place| std::mem::take(&mut gpus[place]))
        .collect();
    addressed.sort_by_key(|gpu| gpu.facts.address);
    for (place, gpu) in places.into_iter().zip(addressed) {
        gpus[place] = gpu;
    }
    gpus
}

/// A GPU that is lost or still starting gives no address. It is a board that no other GPU
/// accounts for, most likely the first from `next` on.
fn unclaimed_board(boards: &[Board], claimed: &[PciAddress], next: usize) -> Option<usize> {
    let is_unclaimed = |board: &Board| {
        let is_granted = board.has_driver() && !board.left_out_of_procfs;
        is_granted
            && board.listed.is_none()
            && board
                .address()
                .is_some_and(|address| !claimed.contains(&address))
    };
    (next..boards.len())
        .chain(0..next)
        .find(|&position| is_unclaimed(&boards[position]))
}

/// Makes a board for a GPU that the bus does not show, as under WSL, and returns its place.
fn insert_board(boards: &mut Vec<Board>, next: usize, address: Option<PciAddress>) -> usize {
    let is_earlier = |board: &&Board| board.address().is_some() && board.address() < address;
    let position = next + boards[next..].iter().take_while(is_earlier).count();
    boards.insert(position, Board::default());
    position
}
