//! `/dev/kmsg`, which gives one record to each read, and leaves them for other readers.

use std::io::{self, ErrorKind, Read};

/// A read into less than a whole record fails.
const LONGEST_RECORD: usize = 8192;
const MAX_LOG_BYTES: usize = 64 << 20;

/// `log` must not block at its end.
pub(super) fn read(mut log: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut record = [0; LONGEST_RECORD];
    // Counting reads too ends the loop while a flood of messages keeps overtaking us.
    for _ in 0..MAX_LOG_BYTES / 16 {
        match log.read(&mut record) {
            Ok(length @ 1..) if bytes.len() < MAX_LOG_BYTES => bytes.extend(&record[..length]),
            Ok(1..) => break,
            // Records were overwritten before we came to them.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Device(std::vec::IntoIter<Result<&'static str, ErrorKind>>);

    impl Read for Device {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.next().unwrap()?.as_bytes().read(buffer)
        }
    }

    #[test]
    fn lost_records_are_passed_over_and_an_endless_log_is_refused() {
        let reads = vec![
            Ok("a\n"),
            Err(ErrorKind::BrokenPipe),
            Ok("b\n"),
            Err(ErrorKind::WouldBlock),
        ];
        assert_eq!(read(Device(reads.into_iter())).unwrap(), "a\nb\n");
        assert_eq!(
            read(io::repeat(b'x')).unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
    }
}
