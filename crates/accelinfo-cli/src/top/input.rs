//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::state::{App, List, Pane, Screen};

const PAGE: isize = 10;

pub fn handle(app: &mut App, key: KeyEvent) {
    match key.code {
        _ if key.kind == KeyEventKind::Release => {}
        KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => app.done = true,
        code if app.typing => type_filter(app, code),
        KeyCode::Char('q') => app.done = true,
        _ if app.help => app.help = false,
        KeyCode::Char('?') | KeyCode::F(1) => app.help = true,
        KeyCode::Char('/') => (app.typing, app.pane, app.scroll) = (true, Pane::Processes, 0),
        KeyCode::Esc if !filter(app).is_empty() => filter(app).clear(),
        code if app.screen == Screen::Cluster => on_cluster(app, code),
        code => on_machine(app, code),
    }
}

fn filter(app: &mut App) -> &mut String {
    if app.screen == Screen::Cluster {
        &mut app.nodes.filter
    } else {
        &mut app.processes.filter
    }
}

fn type_filter(app: &mut App, code: KeyCode) {
    match code {
        KeyCode::Char(c) => filter(app).push(c),
        KeyCode::Backspace => _ = filter(app).pop(),
        KeyCode::Esc => filter(app).clear(),
        _ => {}
    }
    app.typing = !matches!(
        code,
        KeyCode::Enter | KeyCode::Esc | KeyCode::Up | KeyCode::Down
    );
}

/// How many rows a key moves a selection.
fn step(code: KeyCode) -> Option<isize> {
    Some(match code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -PAGE,
        KeyCode::PageDown => PAGE,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

fn select_node(app: &mut App, step: isize) {
    let listed = app.listed_nodes();
    let row = app.selected_row(&listed).saturating_add_signed(step);
    app.selected_node = listed
        .get(row)
        .or(listed.last())
        .map(|member| member.node.address.clone());
}

fn on_cluster(app: &mut App, code: KeyCode) {
    match code {
        KeyCode::Char('s') => (app.nodes.order, app.selected_node) = (app.nodes.order.next(), None),
        KeyCode::Char('r') => (app.nodes.reversed, app.selected_node) = (!app.nodes.reversed, None),
        KeyCode::Enter | KeyCode::Right => {
            select_node(app, 0);
            if app.selected_node.is_some() {
                (
                    app.screen,
                    app.selected_device,
                    app.scroll,
                    app.pane,
                    app.processes,
                ) = (Screen::Machine, 0, 0, Pane::Processes, List::default());
            }
        }
        code => step(code)
            .into_iter()
            .for_each(|step| select_node(app, step)),
    }
}

fn on_machine(app: &mut App, code: KeyCode) {
    let mut toggle = |pane| {
        (app.pane, app.scroll) = (
            if app.pane == pane {
                Pane::Processes
            } else {
                pane
            },
            0,
        )
    };
    match code {
        KeyCode::Enter | KeyCode::Char('d') => toggle(Pane::Detail),
        KeyCode::Char('n') => toggle(Pane::Notes),
        KeyCode::Esc if app.pane != Pane::Processes => {
            (app.pane, app.scroll) = (Pane::Processes, 0)
        }
        KeyCode::Esc | KeyCode::Left | KeyCode::Backspace if app.is_cluster => {
            app.screen = Screen::Cluster
        }
        KeyCode::Char('s') => {
            (app.processes.order, app.pane) = (app.processes.order.next(), Pane::Processes)
        }
        KeyCode::Char('r') => app.processes.reversed ^= true,
        KeyCode::PageUp => app.scroll = app.scroll.saturating_sub(3),
        KeyCode::PageDown => app.scroll = (app.scroll + 3).min(pane_length(app)),
        code => {
            app.selected_device = app
                .device_row()
                .saturating_add_signed(step(code).unwrap_or(0))
        }
    }
}

/// About how many lines the pane has. Drawing stops at the true end.
fn pane_length(app: &App) -> usize {
    match app.pane {
        Pane::Processes => app.listed_processes().len(),
        Pane::Detail => 30,
        Pane::Notes => app
            .snapshot()
            .map_or(0, |snapshot| 3 * snapshot.notes.len()),
    }
}
