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
    elastic: bool,
}

impl Column {
    pub fn left(title: &'static str) -> Self {
        Self {
            title,
            right_aligned: false,
            narrowest: None,
            optional: false,
            elastic: false,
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

    /// For text of any length, which is cut to `width` before an optional column goes.
    pub fn elastic(self, width: usize) -> Self {
        Self {
            elastic: true,
            ..self.shrinks_to(width)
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
    rows: Vec<GridRow>,
}

struct GridRow {
    cells: Vec<Cell>,
    dimmed: bool,
}

impl Grid {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let cells = cells.into_iter().map(Into::into).collect();
        self.rows.push(GridRow {
            cells,
            dimmed: false,
        });
    }

    pub fn push_dimmed(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let cells = cells.into_iter().map(Into::into).collect();
        self.rows.push(GridRow {
            cells,
            dimmed: true,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The titles, then a line for each row. A column with nothing in it is left out.
    pub fn lines(&self, width: usize) -> Vec<Line> {
        let layout = Layout::fit(self.measure(), width);
        let mut titles = Vec::new();
        for column in &self.columns {
            titles.push(Cell::Text(Line::toned(column.title, Tone::Dim)));
        }
        let mut lines = vec![layout.draw(&titles).truncated(width)];
        for row in &self.rows {
            let mut line = layout.draw(&row.cells).truncated(width);
            if row.dimmed {
                line = line.retoned(Tone::Dim);
            }
            lines.push(line);
        }
        lines
    }

    /// The columns that have something in them, each as wide as it would like.
    fn measure(&self) -> Vec<SizedColumn> {
        let mut sized = Vec::new();
        for (position, &column) in self.columns.iter().enumerate() {
            let mut text_width = 0;
            let mut has_bar = false;
            for cell in self.rows.iter().filter_map(|row| row.cells.get(position)) {
                text_width = text_width.max(cell.text().width());
                has_bar |= matches!(cell, Cell::Bar(Some(_), _));
            }
            if text_width == 0 {
                continue;
            }
            // A title may stand over the bar.
            if !has_bar {
                text_width = text_width.max(column.title.len());
            }
            sized.push(SizedColumn {
                position,
                column,
                text_width,
                has_bar,
            });
        }
        sized
    }
}

struct SizedColumn {
    /// Which of a row's cells it shows.
    position: usize,
    column: Column,
    text_width: usize,
    has_bar: bool,
}

impl SizedColumn {
    /// The text, and the bar with a space after it.
    fn width(&self, bar_width: usize) -> usize {
        if self.has_bar && bar_width > 0 {
            bar_width + 1 + self.text_width
        } else {
            self.text_width
        }
    }

    /// How much of its text it can lose.
    fn slack(&self) -> usize {
        match self.column.narrowest {
            Some(narrowest) => self.text_width.saturating_sub(narrowest),
            None => 0,
        }
    }
}

/// The columns as they fit one screen.
struct Layout {
    columns: Vec<SizedColumn>,
    /// 0 where there is no room for bars.
    bar_width: usize,
}

impl Layout {
    fn fit(columns: Vec<SizedColumn>, width: usize) -> Self {
        let mut layout = Self {
            columns,
            bar_width: 0,
        };
        layout.drop_optional_columns(width);
        layout.bar_width = layout.longest_bar(width);
        layout.cut_text(width);
        layout
    }

    fn width_with_bars_of(&self, bar_width: usize) -> usize {
        let mut width = 0;
        for sized in &self.columns {
            width += sized.width(bar_width) + GAP;
        }
        width.saturating_sub(GAP)
    }

    fn drop_optional_columns(&mut self, width: usize) {
        let elastic = self.columns.iter().filter(|sized| sized.column.elastic);
        let give: usize = elastic.map(SizedColumn::slack).sum();
        while self.width_with_bars_of(SHORTEST_BAR) > width + give {
            let Some(last) = self.columns.iter().rposition(|sized| sized.column.optional) else {
                return;
            };
            self.columns.remove(last);
        }
    }

    /// Text is cut to make room for the shortest bar, but never for a longer one.
    fn longest_bar(&self, width: usize) -> usize {
        for bar_width in (SHORTEST_BAR..=LONGEST_BAR).rev() {
            if self.width_with_bars_of(bar_width) <= width {
                return bar_width;
            }
        }
        let slack: usize = self.columns.iter().map(SizedColumn::slack).sum();
        if self.width_with_bars_of(SHORTEST_BAR) <= width + slack {
            SHORTEST_BAR
        } else {
            0
        }
    }

    /// Takes what is still too much from the columns that may shrink, the rightmost first.
    fn cut_text(&mut self, width: usize) {
        let mut excess = self
            .width_with_bars_of(self.bar_width)
            .saturating_sub(width);
        for sized in self.columns.iter_mut().rev() {
            let cut = sized.slack().min(excess);
            sized.text_width -= cut;
            excess -= cut;
        }
    }

    fn draw(&self, cells: &[Cell]) -> Line {
        let mut line = Line::default();
        // Spaces are written only when something follows them.
        let mut spaces_owed = 0;
        for sized in &self.columns {
            let width = sized.width(self.bar_width);
            let content = match cells.get(sized.position) {
                Some(cell) => self.draw_cell(cell, width),
                None => Line::default(),
            };
            let spare = width.saturating_sub(content.width());
            let pads_left = sized.column.right_aligned && !sized.has_bar;
            if pads_left {
                spaces_owed += spare;
            }
            if content.width() > 0 {
                line = line.and_spaces(spaces_owed).then(content);
                spaces_owed = 0;
            }
            if !pads_left {
                spaces_owed += spare;
            }
            spaces_owed += GAP;
        }
        line
    }

    fn draw_cell(&self, cell: &Cell, width: usize) -> Line {
        match cell {
            Cell::Text(text) => text.clone().truncated(width),
            Cell::Bar(percent, text) => {
                let bar = match *percent {
                    Some(percent) if self.bar_width > 0 => units::bar(percent, self.bar_width),
                    _ => Line::default(),
                };
                let padding = width.saturating_sub(bar.width() + text.width());
                bar.and_spaces(padding).then(text.clone())
            }
        }
    }
}
