//! Playing a log.

use super::*;
use crate::sources::Log;
use crate::top::play;

/// A replay of readings that were taken at these times.
pub fn of_seconds(seconds: &[u64]) -> App {
    let mut text = String::new();
    let snapshots = readings("dgx-h100", 0, None, seconds.len() as u32);
    for (mut snapshot, &second) in snapshots.into_iter().zip(seconds) {
        snapshot.timestamp = Some(UNIX_EPOCH + Duration::from_secs(second));
        text += &(serde_json::to_string(&snapshot).unwrap() + "\n");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut app = App::for_replay(Log::open(file.path()).unwrap());
    play(&mut app, Duration::ZERO);
    app
}

/// The second that is shown after these keys, and a second of play.
fn second_after(app: &mut App, keys: &[KeyCode]) -> u64 {
    for &key in keys {
        input::handle(app, key.into());
    }
    play(app, Duration::from_secs(1));
    let shown = app.snapshot().unwrap().timestamp.unwrap();
    shown.duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[test]
fn it_plays_pauses_hurries_and_seeks() {
    use KeyCode::{Char, End, Home, Left, Right};
    let mut app = of_seconds(&(0..=100).collect::<Vec<_>>());
    let steps: [(&[KeyCode], u64); 10] = [
        (&[], 1),
        (&[Char('+'), Char('+')], 6),
        (&[Char(' ')], 6),
        (&[Right], 56),
        (&[Char('-'), Char('-'), Left], 46),
        (&[Char('.')], 47),
        (&[End, Right, Char('.')], 100),
        (&[Char(',')], 99),
        (&[Home, Left, Char(','), Char(' ')], 1),
        (&[Char('7')], 71),
    ];
    for (keys, second) in steps {
        assert_eq!(second_after(&mut app, keys), second, "{keys:?}");
    }
    insta::assert_snapshot!("replay", render(&app, 80, 24));
    press(&mut app, "?");
    assert!(render(&app, 80, 24).to_string().contains("a degraded one"));
}

#[test]
fn a_gap_is_not_sat_through_and_a_clock_that_was_set_back_loses_nothing() {
    let mut app = of_seconds(&[100, 50_000, 50_001, 10, 11, 12]);
    let shown = [(); 8].map(|()| second_after(&mut app, &[]));
    assert_eq!(shown, [100, 50_000, 50_001, 10, 11, 12, 12, 12]);
}
