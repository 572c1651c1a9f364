//! Whether a model fits, and where. docs/fit.md gives the rules.

mod answer;
mod model;
mod notes;
mod search;
mod split;

use std::time::Duration;

pub use answer::{Fit, FitPart, FitRequest, FitVerdict};
pub(crate) use model::{Attention, Layer, Model};

use crate::Error;
use crate::judge::placement::Refusal;
use crate::model::NumberFormat::{self, Fp4, Fp8, Int4, Q4_0, Q8_0};
use crate::model::{DriverCondition, Note, NoteKind, Snapshot};
use model::GGUF_STEP;
pub(crate) use search::Place;
use search::Search;
use split::{Group, Margin, scaled};

const USUAL_CONTEXT: u128 = 8192;
/// It keeps every sum of sizes within a `u64`.
const LARGEST_BYTES: u128 = 1 << 60;

/// Returns the answer, and how long to pause if a second reading may well give another.
pub(crate) fn judge(
    model: &Model,
    request: &FitRequest,
    snapshot: &Snapshot,
    place: Place,
) -> Result<(Fit, Option<Duration>), Error> {
    let mut fit = sized(model, request)?;
    fit.simulated = snapshot.simulated;
    let is_known = fit.weights_bytes.is_some() && fit.cache_bytes.is_some();
    // Where a size is unknown, this is the least that the model needs.
    let bytes = fit.weights_bytes.unwrap_or(0) + fit.cache_bytes.unwrap_or(0);
    let search = Search::new(snapshot, request, place);
    let idle = Group::nearest(search.groups(Margin::With, |room| room.idle_bytes), bytes);
    let is_blind = snapshot.any_driver(DriverCondition::may_hide_devices)
        || search.rooms.iter().any(|room| room.idle_bytes.is_none());
    fit.fits_when_idle = match idle.holds(bytes) {
        true => is_known.then_some(true),
        false => (!is_blind).then_some(false),
    };

    let with_margin = search.fewest(bytes, Margin::With);
    let is_roomy = with_margin.is_some();
    let choice = with_margin.or_else(|| search.fewest(bytes, Margin::Without));
    fit.verdict = match choice {
        Some(_) if !is_known => FitVerdict::Unknown,
        Some(_) if is_roomy => FitVerdict::Fits,
        Some(_) => FitVerdict::Tight,
        None if is_blind || search.may_hold_unseen(bytes) => FitVerdict::Unknown,
        None => FitVerdict::No,
    };

    let mut pause = None;
    if !is_roomy {
        let wanted = idle.request_for(bytes, Margin::With);
        let refusal = search.ask(idle.0.len().max(1), Some(wanted), None).err();
        let may_wait = refusal
            .as_ref()
            .is_some_and(|refusal| refusal.may_fit_later)
            && idle.is_even_for(bytes);
        if may_wait && fit.verdict == FitVerdict::No && fit.fits_when_idle == Some(true) {
            fit.command = Some(search.command(&idle, wanted, true));
        }
        pause = refusal.as_ref().and_then(Refusal::retry_after);
        fit.notes
            .extend(notes::on_obstacles(&search.rejections, refusal));
    }
    if let Some(choice) = choice.as_ref().filter(|_| is_known) {
        fit.devices = choice.group.ids();
        fit.command = Some(choice.command.clone());
        fit.notes.extend(choice.notes.clone());
        fit.notes
            .extend((!choice.group.is_even_for(bytes)).then(notes::on_unequal_parts));
    }

    let group = choice.map_or(idle, |choice| choice.group);
    divide(&mut fit, &group, bytes, &search);
    if is_known && fit.fits_when_idle == Some(false) {
        advise(&mut fit, model, &search);
    }

    fit.notes.extend(notes::on_formats(model, &group));
    let count = fit
        .devices_needed
        .filter(|_| fit.devices.is_empty())
        .unwrap_or(group.0.len() as u64);
    if let Some(attention) = model.attention.as_ref().filter(|_| count > 1) {
        fit.notes
            .extend(notes::on_splitting(attention, count.into()));
    }
    Ok((fit, pause))
}

/// The sizes, before any device is looked at.
fn sized(model: &Model, request: &FitRequest) -> Result<Fit, Error> {
    let usual = model
        .longest_context
        .map_or(USUAL_CONTEXT, |own| own.min(USUAL_CONTEXT));
    let context = request.context.map_or(usual, u128::from);
    let sequences = request.sequences.map_or(1, u128::from);
    for (what, number, limit) in [
        ("context", context, Model::LARGEST_NUMBER),
        ("number of sequences", sequences, Model::MOST_SEQUENCES),
    ] {
        if !(1..=limit).contains(&number) {
            return Err(Error::invalid(format!(
                "the {what} must be from 1 to {limit}, and not {number}"
            )));
        }
    }
    let cache_type = request.cache_type.unwrap_or(model.cache_type);
    if [Fp4, Int4].contains(&cache_type) {
        return Err(Error::invalid(format!(
            "{cache_type} is no type of cache; llama.cpp's of 4 bits is q4_0"
        )));
    }
    let cache_bytes = model.cache_bytes(context, sequences, cache_type);
    if model.weights_bytes.max(cache_bytes) > Some(LARGEST_BYTES) {
        return Err(Error::invalid(format!(
            "{} would take more than the limit of 1 EiB",
            model.path.display()
        )));
    }
    let mut notes = model.notes.clone();
    notes.extend(notes::on_server_slots(model).filter(|_| request.sequences.is_none()));
    if let Some(own) = model.longest_context.filter(|&own| own < context) {
        notes.push(Note::new(
            NoteKind::Info,
            format!("the model's own context is only {own} tokens"),
        ));
    }
    Ok(Fit {
        verdict: FitVerdict::Unknown,
        devices: Vec::new(),
        model: model.path.display().to_string(),
        family: model.family.clone(),
        context: context as u64,
        sequences: sequences as u64,
        weights_bytes: model.weights_bytes.map(|bytes| bytes as u64),
        weights_computed: model.weights_computed,
        dtype: model.dtype.clone(),
        cache_bytes: cache_bytes.map(|bytes| bytes as u64),
        cache_type,
        margin_bytes: 0,
        parts: Vec::new(),
        command: None,
        fits_when_idle: None,
        longest_context: None,
        smaller_cache_type: None,
        devices_needed: None,
        notes,
        simulated: false,
    })
}

fn divide(fit: &mut Fit, group: &Group, bytes: u64, search: &Search) {
    for (&(device, _), part) in group.0.iter().zip(group.parts(bytes)) {
        let room = search.rooms.iter().find(|room| room.device.id == device.id);
        fit.parts.push(FitPart {
            device: device.id,
            available_bytes: room.and_then(|room| room.available_bytes),
            weights_bytes: fit.weights_bytes.map(|all| scaled(all, part, bytes)),
            cache_bytes: fit.cache_bytes.map(|all| scaled(all, part, bytes)),
            margin_bytes: Margin::With.beside(part),
        });
    }
    let largest = fit.parts.iter().map(|part| part.margin_bytes).max();
    fit.margin_bytes = largest.unwrap_or(Margin::With.beside(bytes));
}

/// A busy device counts as idle. What a desktop or other programs hold of the rest is taken to stay.
fn advise(fit: &mut Fit, model: &Model, search: &Search) {
    let groups = search.groups(Margin::With, |room| room.usable_bytes().or(room.idle_bytes));
    let capacity = groups.iter().map(Group::capacity).max().unwrap_or(0);
    let (weights, cache) = (fit.weights_bytes.unwrap_or(0), fit.cache_bytes.unwrap_or(0));
    let holds = |context: u128, format: NumberFormat| {
        let cache = model.cache_bytes(context, fit.sequences.into(), format);
        cache.is_some_and(|cache| u128::from(weights) + cache <= capacity.into())
    };
    let contexts: Vec<u128> = (GGUF_STEP..fit.context.into())
        .step_by(GGUF_STEP as usize)
        .collect();
    let fitting = contexts.partition_point(|&context| holds(context, fit.cache_type));
    fit.longest_context = contexts[..fitting].last().map(|&context| context as u64);

    let smaller: &[NumberFormat] = if model.is_gguf { &[Q8_0, Q4_0] } else { &[Fp8] };
    fit.smaller_cache_type = smaller
        .iter()
        .copied()
        .find(|&format| holds(fit.context.into(), format));

    let first = fit.parts.first().map(|part| part.device);
    let mut members = groups.iter().flat_map(|group| &group.0);
    if let Some(&(device, part @ 1..)) = members.find(|(device, _)| Some(device.id) == first)
        && !device.is_unified()
        && device.mig.is_none()
    {
        fit.devices_needed = Some((weights + cache).div_ceil(part));
    }
}
