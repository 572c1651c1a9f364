//! `CUDA_VISIBLE_DEVICES`, `CUDA_DEVICE_ORDER` and MIG.

use super::mask::{self, Base, Mask};
use super::{Family, Variables};
use crate::model::{Device, Note, NoteKind};
use crate::system::Env;
use crate::text::version_numbers;

pub(super) const MASK: &str = "CUDA_VISIBLE_DEVICES";
pub(super) const ORDER: &str = "CUDA_DEVICE_ORDER";
const PCI_ORDER: &str = "PCI_BUS_ID";

/// From this driver a process can see several MIG instances, and whole GPUs beside them.
const FIRST_MULTI_MIG_DRIVER: u32 = 570;
const LAST_SINGLE_MIG_DRIVER: u32 = 525;
const MOST_MIG_DEVICES: usize = 64;

fn boards<'a>(family: &Family<'a>) -> Vec<&'a Device> {
    // A saved list of visible devices has MIG instances without their board.
    let is_top = |device: &Device| {
        device
            .parent
            .is_none_or(|parent| !family.iter().any(|board| board.id == parent))
    };
    family
        .iter()
        .copied()
        .filter(|device| device.accessible && is_top(device))
        .collect()
}

fn is_uuid(token: &str) -> bool {
    token.starts_with("GPU-") || token.starts_with("MIG-")
}

pub(super) fn resolve<'a>(
    family: &Family<'a>,
    env: &Env,
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let boards = boards(family);
    let leaves = super::usable(family);
    let mask = Mask::read(env, MASK);
    let named = mask.as_ref().map_or_else(
        || boards.clone(),
        |mask| named_by(mask, family, &boards, notes),
    );

    // A board in MIG mode stands for its instances.
    let mut selected: Vec<&Device> = Vec::new();
    for device in named {
        let before = selected.len();
        selected.extend(
            leaves
                .iter()
                .filter(|leaf| leaf.id == device.id || leaf.parent == Some(device.id)),
        );
        if selected.len() == before {
            let note = Note::new(
                NoteKind::MigRestricted,
                "MIG is enabled, but it has no instance for this process",
            );
            notes.push(
                note.with_fix("create one with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off")
                    .with_device(device.id),
            );
        }
    }
    if let Some(mask) = &mask {
        let hidden = leaves
            .iter()
            .filter(|leaf| !selected.iter().any(|device| device.id == leaf.id));
        notes.extend(hidden.map(|device| mask.hides(device)));
    }

    let by_uuid = mask.is_some_and(|mask| is_uuid(&mask.value));
    let described: Vec<_> = boards
        .iter()
        .filter(|board| {
            board.arch.is_some()
                || board.pci_device_id.is_some()
                || board.memory_total_bytes.is_some()
        })
        .collect();
    let mixed_models =
        described.windows(2).any(
            |pair| match pair[0].pci_device_id.zip(pair[1].pci_device_id) {
                Some((first, second)) => first != second,
                None => (&pair[0].name, &pair[0].arch) != (&pair[1].name, &pair[1].arch),
            },
        );
    if mixed_models
        && !by_uuid
        && !selected.is_empty()
        && env.get(ORDER).as_deref() != Some(PCI_ORDER)
    {
        let note = Note::new(
            NoteKind::OrderUncertain,
            "CUDA puts the fastest model first, which only it can tell; PCI order is assumed",
        );
        notes.push(note.with_fix(format!("set {ORDER}={PCI_ORDER}, or write UUIDs in {MASK}")));
    }
    restrict_mig(selected, notes)
}

/// The first entry decides between indices and UUIDs. A bad one ends the list, and a repeat voids it.
fn named_by<'a>(
    mask: &Mask,
    family: &Family<'a>,
    boards: &[&'a Device],
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let accessible: Vec<&Device> = family
        .iter()
        .copied()
        .filter(|device| device.accessible)
        .collect();
    let by_uuid = is_uuid(&mask.value);
    let mut named: Vec<&Device> = Vec::new();
    for token in mask.value.split_terminator(',') {
        let found = match mask::strtol(token, Base::Ten) {
            _ if by_uuid && is_uuid(token) => {
                // A card that sleeps, or is lost, has a UUID that could not be read.
                let is_unread = |board: &&&Device| {
                    board.uuid.is_none() && board.pci_address.is_some() && !named.contains(*board)
                };
                match boards.iter().find(is_unread) {
                    Some(&board)
                        if token.starts_with("GPU-")
                            && !accessible
                                .iter()
                                .any(|device| has_uuid(device, family, token)) =>
                    {
                        let note = Note::new(
                            NoteKind::OrderUncertain,
                            format!(
                                "its UUID could not be read, and is assumed to be one in {MASK}"
                            ),
                        );
                        notes.push(
                            note.with_fix("if it sleeps, pass --wake")
                                .with_device(board.id),
                        );
                        Ok(board)
                    }
                    _ => mask::only_match(&accessible, |device| has_uuid(device, family, token))
                        .map(|position| accessible[position]),
                }
            }
            _ if by_uuid => Err("is not a UUID like the first entry".to_owned()),
            Some((number, rest)) => {
                if !rest.trim().is_empty() {
                    notes.push(mask.invalid(
                        token,
                        "has text after its number",
                        &format!("it is read as {number}"),
                    ));
                }
                mask::position(number, boards.len()).map(|position| boards[position])
            }
            None => Err("is not an index".to_owned()),
        };
        match found {
            Ok(device) if named.iter().any(|other| other.id == device.id) => {
                notes.push(mask.invalid(token, "names a GPU a second time", "CUDA sees none"));
                return Vec::new();
            }
            Ok(device) => named.push(device),
            Err(problem) => {
                notes.push(mask.stops_at(token, &problem));
                break;
            }
        }
    }
    named
}

/// A prefix of the UUID, or the form of drivers before 470: `MIG-GPU-<uuid>/<gi>/<ci>`.
fn has_uuid(device: &Device, family: &Family, token: &str) -> bool {
    // Jetsons report a UUID without the `GPU-` that CUDA wants.
    let starts = |device: &Device, prefix: &str| {
        device.uuid.as_ref().is_some_and(|uuid| {
            uuid.starts_with(if is_uuid(uuid) {
                prefix
            } else {
                prefix.strip_prefix("GPU-").unwrap_or(prefix)
            })
        })
    };
    match (
        token
            .strip_prefix("MIG-")
            .and_then(|rest| rest.split_once('/')),
        device.mig,
    ) {
        (Some((board_uuid, ids)), Some(mig)) => {
            ids == format!("{}/{}", mig.gpu_instance, mig.compute_instance)
                && family
                    .iter()
                    .any(|board| Some(board.id) == device.parent && starts(board, board_uuid))
        }
        _ => starts(device, token),
    }
}

fn restrict_mig<'a>(selected: Vec<&'a Device>, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let Some(first_instance) = selected
        .iter()
        .copied()
        .find(|device| device.parent.is_some())
    else {
        return selected;
    };
    let driver = first_instance
        .driver_version
        .as_deref()
        .and_then(|version| version_numbers(version).first().copied());
    let allows_many = driver.is_some_and(|driver| driver >= FIRST_MULTI_MIG_DRIVER);
    if selected.len() > 1 && driver.is_none_or(|driver| driver > LAST_SINGLE_MIG_DRIVER) {
        let note = Note::new(
            NoteKind::OrderUncertain,
            "NVIDIA does not document how this driver orders and limits several MIG devices",
        );
        notes.push(note.with_fix(format!("name one MIG UUID in {MASK}")));
    }
    let mut visible: Vec<&Device> = Vec::new();
    for device in selected {
        let instances = || visible.iter().filter(|other| other.parent.is_some());
        let obstacle = match device.parent {
            _ if visible.iter().any(|other| other.id == device.id) => continue,
            _ if !allows_many && device.id != first_instance.id => {
                "before driver 570, a process sees one MIG instance and nothing else"
            }
            Some(_) if instances().any(|other| other.shares_memory_with(device)) => {
                "a process sees one compute instance of each GPU instance"
            }
            Some(_) if instances().count() == MOST_MIG_DEVICES => {
                "a process sees at most 64 MIG instances"
            }
            _ => {
                visible.push(device);
                continue;
            }
        };
        notes.push(
            Note::new(NoteKind::MigRestricted, obstacle)
                .with_fix(format!("name it alone in {MASK}"))
                .with_device(device.id),
        );
    }
    visible
}

pub(super) fn select(family: &Family, chosen: &[&Device], _env: &Env) -> Vec<Variables> {
    let boards = boards(family);
    let by_uuid = mask::uuid_list(chosen)
        .filter(|list| is_uuid(list))
        .map(|list| mask::variables([(MASK, list)]));
    let mut positions: Vec<_> = chosen
        .iter()
        .filter_map(|device| {
            boards
                .iter()
                .position(|board| board.id == device.id.board())
        })
        .collect();
    positions.dedup();
    let by_index = mask::variables([
        (MASK, mask::comma_list(positions)),
        (ORDER, PCI_ORDER.to_owned()),
    ]);
    by_uuid.into_iter().chain([by_index]).collect()
}
