//! Drawing. It reads the state and changes nothing.

mod charts;
mod cluster;
mod detail;
mod heat_map;
mod help;
mod leases;
mod machine;
mod paint;

use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};

use super::state::{App, Screen};
use paint::put;

pub fn screen(frame: &mut Frame, app: &App, now: SystemTime) {
    let [body, footer] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let buffer = frame.buffer_mut();
    if app.help {
        put(buffer, body, &help::page());
    } else {
        match app.screen {
            Screen::Cluster => cluster::draw(buffer, body, app, now),
            Screen::Machine => machine::draw(buffer, body, app, now),
        }
    }
    let keys = help::footer(app).truncated(footer.width.into());
    put(buffer, footer, &[keys]);
}
