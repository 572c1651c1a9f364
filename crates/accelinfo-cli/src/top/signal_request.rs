//! A signal that the user has asked for, and has yet to confirm.

use accelinfo::{Process, Signal};

use super::state::App;
use crate::output::text::{Line, Tone};
use crate::output::{processes, units};

pub struct SignalRequest {
    /// As it was on the screen. Whatever the next snapshot lists under its pid, only this one is signalled.
    process: Process,
    signal: Signal,
}

impl SignalRequest {
    /// The error says why the selected process cannot be sent a signal.
    pub fn for_selected(app: &App, signal: Signal) -> Result<Self, &'static str> {
        let row = app
            .process()
            .ok_or("Select a process first: Tab, then ↑↓.")?;
        if app.player.is_some() {
            return Err("No signal is sent to a process in a replay.");
        }
        if app.is_cluster {
            return Err("No signal is sent to a process of another machine.");
        }
        if app.snapshot().is_some_and(|snapshot| snapshot.simulated) {
            return Err("No signal is sent to a simulated process.");
        }
        if !row.process.is_local() {
            return Err("No signal is sent: it has ended, or its pid may be another namespace's.");
        }
        Ok(Self {
            process: row.process.clone(),
            signal,
        })
    }

    /// The command is cut, so that the keys stay in sight.
    pub fn question(&self, width: usize) -> Line {
        let Process { pid, user, .. } = &self.process;
        let user = units::or_unknown(user.as_ref());
        let command = processes::command(&self.process);
        let question = format!("Send {} to {pid} of {user}: {command}", self.name());
        let keys = Line::toned("?  y sends it", Tone::Strong).and(", n does not", Tone::Dim);
        let room = width.saturating_sub(keys.width());
        Line::toned(question, Tone::Warn).truncated(room).then(keys)
    }

    /// Returns what to tell the user.
    pub fn carry_out(self) -> Line {
        match self.process.signal(self.signal) {
            Ok(()) => {
                let message = format!("Sent {} to {}.", self.name(), self.process.pid);
                Line::toned(message, Tone::Good)
            }
            Err(error) => Line::toned(error, Tone::Bad),
        }
    }

    fn name(&self) -> &'static str {
        match self.signal {
            Signal::Interrupt => "INT",
            Signal::Terminate => "TERM",
            _ => "KILL",
        }
    }
}
