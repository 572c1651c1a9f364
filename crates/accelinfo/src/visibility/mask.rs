//! What every mask rule needs: the variable, the notes about it, and C's way of reading numbers.

use super::Variables;
use crate::model::{Device, Note, NoteKind};
use crate::system::Env;
use crate::text::excerpt;

pub(super) struct Mask {
    pub name: &'static str,
    pub value: String,
}

impl Mask {
    pub fn read(env: &Env, name: &'static str) -> Option<Self> {
        env.get(name).map(|value| Self { name, value })
    }

    /// As it would be typed in a shell.
    fn assignment(&self) -> String {
        let plain = !self.value.is_empty()
            && self
                .value
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ",-.:/".contains(c));
        let value = excerpt(&self.value);
        if plain {
            format!("{}={value}", self.name)
        } else {
            format!("{}={value:?}", self.name)
        }
    }

    /// Says what a bad `token` does to the list.
    pub fn invalid(&self, token: &str, problem: &str, consequence: &str) -> Note {
        let message = format!(
            "in {}, {:?} {problem}, so {consequence}",
            self.assignment(),
            excerpt(token)
        );
        Note::new(NoteKind::MaskInvalid, message).with_fix(format!(
            "name each device once, with commas between and no ranges or quotes, as in {}=0,1",
            self.name
        ))
    }

    pub fn stops_at(&self, token: &str, problem: &str) -> Note {
        self.invalid(token, problem, "the list stops there")
    }

    pub fn hides(&self, device: &Device) -> Note {
        let fix = if self.value.is_empty() {
            "unset it: an empty value hides every device"
        } else {
            "if that is not intended, change or unset it"
        };
        Note::new(
            NoteKind::MaskApplied,
            format!("{} hides {}", self.assignment(), device.id),
        )
        .with_fix(fix)
        .with_device(device.id)
    }

    /// Returns the devices at these positions of `pool`, with a note for each of the others.
    pub fn keep<'a>(
        &self,
        pool: &[&'a Device],
        positions: &[usize],
        notes: &mut Vec<Note>,
    ) -> Vec<&'a Device> {
        let hidden = pool
            .iter()
            .enumerate()
            .filter(|(position, _)| !positions.contains(position));
        notes.extend(hidden.map(|(_, device)| self.hides(device)));
        positions.iter().map(|&position| pool[position]).collect()
    }

    /// The same for a mask that is a set, where order and repeats do not count.
    pub fn keep_set<'a>(
        &self,
        pool: &[&'a Device],
        mut positions: Vec<usize>,
        notes: &mut Vec<Note>,
    ) -> Vec<&'a Device> {
        positions.sort_unstable();
        positions.dedup();
        self.keep(pool, &positions, notes)
    }
}

pub(super) fn out_of_range(count: usize) -> String {
    match count {
        0 => "is out of range (there is nothing left to choose from)".to_owned(),
        1 => "is out of range (the only device is number 0)".to_owned(),
        _ => format!(
            "is out of range (the devices are numbered 0 to {})",
            count - 1
        ),
    }
}

/// `number` as a position in a list of `count`.
pub(super) fn position(number: i64, count: usize) -> Result<usize, String> {
    usize::try_from(number)
        .ok()
        .filter(|&position| position < count)
        .ok_or_else(|| out_of_range(count))
}

/// The only position at which `matches` holds.
pub(super) fn only_match(
    pool: &[&Device],
    matches: impl Fn(&Device) -> bool,
) -> Result<usize, String> {
    let mut found = (0..pool.len()).filter(|&position| matches(pool[position]));
    match (found.next(), found.next()) {
        (Some(position), None) => Ok(position),
        (Some(_), Some(_)) => Err("matches more than one device".to_owned()),
        (None, _) if pool.iter().any(|device| device.uuid.is_none()) => {
            Err("matches no known UUID (some devices have none)".to_owned())
        }
        (None, _) => Err("matches no device".to_owned()),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    Ten,
    /// `0x` means sixteen, and a leading zero eight.
    ByPrefix,
}

/// Reads a number as C's `strtol` does, and returns it with the text after it.
pub(super) fn strtol(text: &str, base: Base) -> Option<(i64, &str)> {
    let text = text.trim_ascii_start();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if base == Base::ByPrefix && digit.is_ascii_hexdigit() => {
            (16, &unsigned[2..])
        }
        [b'0', ..] if base == Base::ByPrefix => (8, unsigned),
        _ => (10, unsigned),
    };
    let (digits, rest) = digits.split_at(
        digits
            .find(|c: char| !c.is_digit(radix))
            .unwrap_or(digits.len()),
    );
    let size =
        (!digits.is_empty()).then(|| i64::from_str_radix(digits, radix).unwrap_or(i64::MAX))?;
    Some((if text.starts_with('-') { -size } else { size }, rest))
}

/// The positions of `chosen` in `pool`, as a mask.
pub(super) fn position_list(pool: &[&Device], chosen: &[&Device]) -> String {
    comma_list(
        chosen
            .iter()
            .filter_map(|device| pool.iter().position(|other| other.id == device.id)),
    )
}

pub(super) fn uuid_list(chosen: &[&Device]) -> Option<String> {
    chosen
        .iter()
        .map(|device| device.uuid.as_ref())
        .collect::<Option<Vec<_>>>()
        .map(comma_list)
}

pub(super) fn comma_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

pub(super) fn variables<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Variables {
    pairs
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
