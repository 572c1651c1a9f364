//! The live view. State, input and drawing are apart, and this loop joins them.

mod draw;
mod history;
mod input;
mod state;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::TERM_SIGNALS;

pub use state::App;

use crate::sources::Inbox;

/// How often news and signals are looked for. A key is answered at once.
const TICK: Duration = Duration::from_millis(200);

/// A fleet's news never stops, and reads better in steps.
const CLUSTER_FRAME: Duration = Duration::from_secs(1);

pub fn run(app: App, inbox: &Inbox) -> io::Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&stop))?;
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    // This also installs a panic hook that restores the terminal.
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        let outcome = watch(&mut terminal, app, inbox, &stop).and(terminal.show_cursor());
        // Its destructor, which shows the cursor after a panic, would itself panic on a closed terminal.
        std::mem::forget(terminal);
        outcome
    });
    ratatui::try_restore().and(outcome)
}

fn watch(
    terminal: &mut DefaultTerminal,
    mut app: App,
    inbox: &Inbox,
    stop: &AtomicBool,
) -> io::Result<()> {
    let (events, started) = (events()?, Instant::now());
    let (mut drawn, mut stale, mut touched) = (started, false, true);
    while !app.done && !stop.load(Ordering::Relaxed) {
        stale |= app.receive(inbox.take());
        let starting = started.elapsed() < CLUSTER_FRAME;
        if touched || (stale && (starting || !app.is_cluster || drawn.elapsed() >= CLUSTER_FRAME)) {
            terminal.draw(|frame| draw::screen(frame, &app, SystemTime::now()))?;
            (drawn, stale, touched) = (Instant::now(), false, false);
        }
        // Keys that are already waiting are all taken before the next frame.
        let first = events.recv_timeout(if starting { TICK / 8 } else { TICK });
        for event in first.into_iter().chain(events.try_iter()) {
            if let Event::Key(key) = event? {
                input::handle(&mut app, key);
            }
            touched = true;
        }
    }
    Ok(())
}

/// Reads on its own thread, because a read never returns once the terminal has hung up.
fn events() -> io::Result<Receiver<io::Result<Event>>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    thread::Builder::new()
        .name("input".to_owned())
        .spawn(move || while sender.send(event::read()).is_ok() {})?;
    Ok(receiver)
}
