//! The child's answer, as one marked line among whatever the runtime prints.

use std::io::{BufRead, BufReader, Read};

use accelinfo::{Backend, RuntimeAnswer};

const MARK: &str = "accelinfo-answer ";
pub const MOST_BYTES: u64 = 4 << 20;

#[derive(Debug, PartialEq)]
pub enum Reply {
    Answer(RuntimeAnswer),
    /// The output ended without one.
    Nothing,
    Flood,
}

/// It starts with a newline, as the runtime may have left a line unfinished.
pub fn line_of(answer: &RuntimeAnswer) -> serde_json::Result<String> {
    Ok(format!("\n{MARK}{}\n", serde_json::to_string(answer)?))
}

/// Returns at the answer: a helper that the runtime started can keep the stream open.
pub fn read(stream: impl Read, backend: Backend) -> Reply {
    let mut reader = BufReader::new(stream.take(MOST_BYTES));
    for line in reader.by_ref().split(b'\n').map_while(Result::ok) {
        if let Some(json) = line.strip_prefix(MARK.as_bytes())
            && let Ok(answer) = serde_json::from_slice::<RuntimeAnswer>(json)
            && answer.backend == backend
        {
            return Reply::Answer(answer);
        }
    }
    match reader.get_ref().limit() {
        0 => Reply::Flood,
        _ => Reply::Nothing,
    }
}

#[cfg(test)]
mod tests {
    use accelinfo::RuntimeOutcome;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded(500))]

        #[test]
        fn the_answer_is_found_among_any_noise(noise in prop::collection::vec(any::<u8>(), 0..200)) {
            let answer = RuntimeAnswer::new(Backend::Cuda, RuntimeOutcome::Started);
            let line = line_of(&answer).unwrap();
            let false_start = [MARK.as_bytes(), &noise].concat();
            prop_assert_eq!(read(&false_start[..], Backend::Cuda), Reply::Nothing);
            let output = [&false_start, line.as_bytes(), &noise].concat();
            prop_assert_eq!(read(&output[..], Backend::Cuda), Reply::Answer(answer));
        }
    }
}
