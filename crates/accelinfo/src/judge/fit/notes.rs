//! What a verdict on memory alone would leave unsaid.

use super::model::{Attention, Layer, Model};
use super::split::Group;
use crate::judge::placement::{Refusal, Rejection, RejectionKind};
use crate::model::{Note, NoteKind, NumberFormat};

pub(super) fn on_formats(model: &Model, group: &Group) -> Vec<Note> {
    let mut notes = Vec::new();
    for &format in &model.formats {
        for (device, _) in group
            .0
            .iter()
            .filter(|(device, _)| device.supports(format) == Some(false))
        {
            let (effect, fix) = match format {
                NumberFormat::Bf16 => (
                    "a runtime will refuse it or emulate it slowly",
                    "load it as f16, which takes the same memory",
                ),
                NumberFormat::F16 => (
                    "a runtime will refuse it or emulate it slowly",
                    "ask about it as f32",
                ),
                _ => (
                    "a runtime will refuse it, unpack it as it goes, or widen the weights to 16 bits",
                    "use a runtime that keeps them packed, as this answer assumes",
                ),
            };
            let message = format!(
                "{} lacks {format}, the model's number format, so {effect}",
                device.short_name()
            );
            notes.push(
                Note::new(NoteKind::FormatLacking, message)
                    .with_fix(fix)
                    .with_device(device.id),
            );
        }
    }
    notes
}

/// Tensor parallelism gives each device an equal number of heads, and a copy of the cache where they run out.
pub(super) fn on_splitting(attention: &Attention, count: u128) -> Option<Note> {
    let Attention {
        heads, kv_heads, ..
    } = *attention;
    let divides = |count: &u128| {
        heads.is_multiple_of(*count)
            && (kv_heads.is_multiple_of(*count) || count.is_multiple_of(kv_heads))
    };
    let (message, fix) = if !divides(&count) {
        let message = format!(
            "{count} devices do not divide the model's {heads} heads and {kv_heads} key-value heads, as tensor parallelism needs"
        );
        let next = (count..=kv_heads.min(1024)).find(divides);
        (
            message,
            next.map_or(String::new(), |next| format!(", or take {next} devices")),
        )
    } else if count > kv_heads {
        (
            format!(
                "tensor parallelism on {count} devices would keep {} copies of the cache, and one is counted",
                count / kv_heads
            ),
            String::new(),
        )
    } else {
        return None;
    };
    Some(Note::new(NoteKind::SplitDoubtful, message).with_fix(format!("split it by layers{fix}")))
}

pub(super) fn on_unequal_parts() -> Note {
    let message =
        "the devices have room only for unequal parts, which tensor parallelism cannot make";
    Note::new(NoteKind::SplitDoubtful, message)
        .with_fix("split it by layers, as llama.cpp and device_map=\"auto\" do")
}

/// What keeps the job off each device, beyond a size that the answer shows anyway.
pub(super) fn on_obstacles(for_any_size: &[Rejection], refusal: Option<Refusal>) -> Vec<Note> {
    use RejectionKind::{FreeMemoryUnknown, NoMask, OtherVendor, SizeUnknown, TooFew};

    let (for_this_size, notes) = refusal
        .map(|refusal| (refusal.rejections, refusal.notes))
        .unwrap_or_default();
    let general = for_any_size
        .iter()
        .filter(|rejection| ![OtherVendor, TooFew].contains(&rejection.kind));
    let particular = for_this_size
        .iter()
        .filter(|rejection| [FreeMemoryUnknown, SizeUnknown, NoMask].contains(&rejection.kind));
    let note = |rejection: &Rejection| {
        Note::new(NoteKind::Info, &rejection.reason).with_device(rejection.device)
    };
    general.chain(particular).map(note).chain(notes).collect()
}

/// llama-server's default sequences share one context, but each has its own windows and states.
pub(super) fn on_server_slots(model: &Model) -> Option<Note> {
    let is_full = |layer: &Layer| matches!(layer, Layer::Attention { window: None, .. });
    if !model.is_gguf || model.attention.as_ref()?.layers.iter().all(is_full) {
        return None;
    }
    let message =
        "llama-server by default serves 4 sequences, for which this model's cache is larger";
    Some(Note::new(NoteKind::Info, message).with_fix("start it with `-np 1`"))
}
