//! Drawing. It changes nothing in the state but a scroll position that is past a pane's end.

mod charts;
mod cluster;
mod detail;
mod heat_map;
mod help;
mod leases;
mod machine;
mod paint;
mod panes;
mod process;
mod timeline;

use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};

use super::state::{App, Screen};
use paint::{put, put_rows};

pub fn screen(frame: &mut Frame, app: &App, now: SystemTime) {
    let [mut body, footer] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let buffer = frame.buffer_mut();
    if app.help {
        put(buffer, body, &help::page(app));
    } else {
        if let Some(player) = &app.player {
            let timeline = timeline::line(player, body.width.into());
            put_rows(buffer, &mut body, &[timeline]);
        }
        match app.screen {
            Screen::Cluster => cluster::draw(buffer, body, app, now),
            Screen::Machine => machine::draw(buffer, body, app, now),
        }
    }
    let keys = help::footer(app, footer.width.into()).truncated(footer.width.into());
    put(buffer, footer, &[keys]);
}
