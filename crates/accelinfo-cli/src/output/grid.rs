//! Columns that give way to a narrow screen: bars shrink, then extras go, then names are cut.

use super::text::{Line, Tone};
use super::units;

const GAP: usize = 2;
const SHORTEST_BAR: usize = 5;
const LONGEST_BAR: usize = 24;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    right_aligned: bool,
    narrowest: Option<usize>,
    optional: bool,
}

impl Column {
    pub fn left(title: &'static str) -> Self {
        Self {
            title,
            right_aligned: false,
            narrowest: None,
            optional: false,
        }
    }

    pub fn right(title: &'static str) -> Self {
        Self {
            right_aligned: true,
            ..Self::left(title)
        }
    }

    pub fn shrinks_to(self, width: usize) -> Self {
        Self {
            narrowest: Some(width),
            ..self
        }
    }

    /// Left out, from the right, when the rest would not fit.
    pub fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

pub enum Cell {
    Text(Line),
    /// A bar of this percentage, as long as there is room for, and the text after it.
    Bar(Option<f64>, Line),
}

impl From<Line> for Cell {
    fn from(line: Line) -> Self {
        Self::Text(line)
    }
}

impl Cell {
    fn text(&self) -> &Line {
        let (Self::Text(line) | Self::Bar(_, line)) = self;
        line
    }
}

pub struct Grid {
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
    /// The positions of the rows that are shown faintly.
    dimmed: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Placed {
    position: usize,
    column: Column,
    text_width: usize,
    has_bar: bool,
}

impl Grid {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            rows: Vec::new(),
            dimmed: Vec::new(),
        }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub fn push_dimmed(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.dimmed.push(self.rows.len());
        self.push(cells);
    }

    /// The titles, then a line for each row. A column with nothing in it is left out.
    pub fn lines(&self, width: usize) -> Vec<Line> {
        let (placed, bar_width) = self.layout(width);
        let titles: Vec<Cell> = self
            .columns
            .iter()
            .map(|column| Line::toned(column.title, Tone::Dim).into())
            .collect();
        let mut lines: Vec<Line> = [&titles]
            .into_iter()
            .chain(&self.rows)
            .map(|row| draw(row, &placed, bar_width).truncated(width))
            .collect();
        for row in &self.dimmed {
            lines[row + 1] = std::mem::take(&mut lines[row + 1]).retoned(Tone::Dim);
        }
        lines
    }

    fn layout(&self, width: usize) -> (Vec<Placed>, usize) {
        let measured = self
            .columns
            .iter()
            .enumerate()
            .filter_map(|(position, &column)| {
                let cells = || self.rows.iter().filter_map(move |row| row.get(position));
                let widest = cells()
                    .map(|cell| cell.text().width())
                    .max()
                    .filter(|&widest| widest > 0)?;
                let has_bar = cells().any(|cell| matches!(cell, Cell::Bar(Some(_), _)));
                Some(Placed {
                    position,
                    column,
                    text_width: if has_bar {
                        widest
                    } else {
                        widest.max(column.title.len())
                    },
                    has_bar,
                })
            });
        let mut placed: Vec<Placed> = measured.collect();
        let needed = |placed: &[Placed], bar: usize| {
            placed
                .iter()
                .map(|column| {
                    column.text_width + GAP + usize::from(column.has_bar && bar > 0) * (bar + 1)
                })
                .sum::<usize>()
                .saturating_sub(GAP)
        };
        while let Some(last) = placed
            .iter()
            .rposition(|column| column.column.optional)
            .filter(|_| needed(&placed, SHORTEST_BAR) > width)
        {
            placed.remove(last);
        }
        let can_lose = |column: &Placed| {
            column
                .column
                .narrowest
                .map_or(0, |narrowest| column.text_width.saturating_sub(narrowest))
        };
        let slack: usize = placed.iter().map(can_lose).sum();
        let fallback = if needed(&placed, SHORTEST_BAR) <= width + slack {
            SHORTEST_BAR
        } else {
            0
        };
        let bar = (SHORTEST_BAR..=LONGEST_BAR)
            .rev()
            .find(|&bar| needed(&placed, bar) <= width)
            .unwrap_or(fallback);
        let mut excess = needed(&placed, bar).saturating_sub(width);
        for column in placed.iter_mut().rev() {
            let cut = can_lose(column).min(excess);
            (column.text_width, excess) = (column.text_width - cut, excess - cut);
        }
        (placed, bar)
    }
}

fn draw(row: &[Cell], placed: &[Placed], bar_width: usize) -> Line {
    let (mut line, mut owed) = (Line::default(), 0);
    for column in placed {
        let bar_room = usize::from(column.has_bar && bar_width > 0) * (bar_width + 1);
        let content = match row.get(column.position) {
            Some(Cell::Bar(percent, text)) => {
                let bar = percent
                    .filter(|_| bar_room > 0)
                    .map_or_else(Line::default, |percent| units::bar(percent, bar_width));
                let padding =
                    (bar_room + column.text_width).saturating_sub(bar.width() + text.width());
                bar.and(" ".repeat(padding), Tone::Plain).then(text.clone())
            }
            Some(Cell::Text(text)) => text.clone().truncated(bar_room + column.text_width),
            None => Line::default(),
        };
        let spare = (bar_room + column.text_width).saturating_sub(content.width());
        let before = if column.column.right_aligned && !column.has_bar {
            spare
        } else {
            0
        };
        // Spaces are written only when something follows them.
        owed += before;
        if content.width() > 0 {
            line = line
                .and(" ".repeat(std::mem::take(&mut owed)), Tone::Plain)
                .then(content);
        }
        owed += spare - before + GAP;
    }
    line
}
