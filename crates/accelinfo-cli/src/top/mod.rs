//! The live view. State, input and drawing are apart, and this loop joins them.

mod draw;
mod history;
mod input;
mod list;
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

/// At first, news is looked for this often and drawn at once, so that the screen soon fills.
const START_TICK: Duration = Duration::from_millis(25);
const START_LENGTH: Duration = Duration::from_secs(1);

/// A fleet's news never stops, and reads better in steps.
const CLUSTER_FRAME: Duration = Duration::from_secs(1);

pub fn run(app: App, inbox: &Inbox) -> io::Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&stop))?;
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let outcome = open_terminal_and_watch(app, inbox, &stop);
    ratatui::try_restore()?;
    outcome
}

fn open_terminal_and_watch(app: App, inbox: &Inbox, stop: &AtomicBool) -> io::Result<()> {
    // This also installs a panic hook that restores the terminal.
    let mut terminal = ratatui::try_init()?;
    let watched = watch(&mut terminal, app, inbox, stop);
    let cursor_shown = terminal.show_cursor();
    // Its destructor, which shows the cursor after a panic, would itself panic on a closed terminal.
    std::mem::forget(terminal);
    watched.and(cursor_shown)
}

fn watch(
    terminal: &mut DefaultTerminal,
    mut app: App,
    inbox: &Inbox,
    stop: &AtomicBool,
) -> io::Result<()> {
    let events = events()?;
    let started = Instant::now();
    let mut last_drawn = started;
    let mut has_news = false;
    let mut must_draw = true;
    while !app.done && !stop.load(Ordering::Relaxed) {
        let news = inbox.take();
        has_news |= !news.is_empty();
        app.receive(news);

        let is_starting = started.elapsed() < START_LENGTH;
        let news_can_wait = app.is_cluster && !is_starting && last_drawn.elapsed() < CLUSTER_FRAME;
        if must_draw || (has_news && !news_can_wait) {
            terminal.draw(|frame| draw::screen(frame, &app, SystemTime::now()))?;
            last_drawn = Instant::now();
            has_news = false;
            must_draw = false;
        }

        // Keys that are already waiting are all taken before the next frame.
        let tick = if is_starting { START_TICK } else { TICK };
        let mut next = events.recv_timeout(tick).ok();
        while let Some(event) = next {
            if let Event::Key(key) = event? {
                input::handle(&mut app, key);
            }
            must_draw = true;
            next = events.try_recv().ok();
        }
    }
    Ok(())
}

/// Reads on its own thread, because a read never returns once the terminal has hung up.
fn events() -> io::Result<Receiver<io::Result<Event>>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    let reader = move || {
        loop {
            let event = event::read();
            if sender.send(event).is_err() {
                return;
            }
        }
    };
    thread::Builder::new()
        .name("input".to_owned())
        .spawn(reader)?;
    Ok(receiver)
}
