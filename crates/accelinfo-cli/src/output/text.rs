//! Styled text that is safe for a terminal, shared by the tables and by `top`.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Accent,
    Good,
    Warn,
    Bad,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Tone)>,
}

/// Control codes, and the marks that reorder or break a line.
pub fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    text.replace(is_control, "\u{fffd}")
}

impl Line {
    pub fn plain(text: impl Display) -> Self {
        Self::toned(text, Tone::Plain)
    }

    pub fn toned(text: impl Display, tone: Tone) -> Self {
        Self::default().and(text, tone)
    }

    pub fn and(mut self, text: impl Display, tone: Tone) -> Self {
        let text = text.to_string();
        if !text.is_empty() {
            self.spans.push((
                if text.contains(is_control) {
                    printable(&text)
                } else {
                    text
                },
                tone,
            ));
        }
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        self
    }

    /// Breaks `text` into lines that start with `first`, and then with `rest`.
    pub fn wrapped(text: &str, tone: Tone, first: &str, rest: &str, width: usize) -> Vec<Self> {
        let options = textwrap::Options::new(width.max(20))
            .initial_indent(first)
            .subsequent_indent(rest)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&printable(text), options)
            .into_iter()
            .map(|line| Self::toned(line, tone))
            .collect()
    }

    pub fn spans(&self) -> impl Iterator<Item = (&str, Tone)> {
        self.spans.iter().map(|(text, tone)| (text.as_str(), *tone))
    }

    pub fn width(&self) -> usize {
        self.spans().map(|(text, _)| text.width()).sum()
    }

    pub fn retoned(mut self, tone: Tone) -> Self {
        self.spans.iter_mut().for_each(|span| span.1 = tone);
        self
    }

    /// At most `width` columns, ending in an ellipsis if something was cut.
    pub fn truncated(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let (mut room, mut line) = (width.saturating_sub(1), Self::default());
        for (text, tone) in self.spans() {
            let fits = |c: &char| {
                room.checked_sub(c.width().unwrap_or(0))
                    .map(|left| room = left)
                    .is_some()
            };
            let kept: String = text.chars().take_while(fits).collect();
            let whole = kept.len() == text.len();
            line = line.and(kept, tone);
            if !whole {
                return line.and(if width > 0 { "…" } else { "" }, tone);
            }
        }
        line
    }

    pub fn to_ansi(&self) -> String {
        let styled = self.spans().map(|(text, tone)| {
            let style = match tone {
                Tone::Plain => Style::new(),
                Tone::Dim => Style::new().dimmed(),
                Tone::Strong => Style::new().bold(),
                Tone::Accent => AnsiColor::Cyan.on_default(),
                Tone::Good => AnsiColor::Green.on_default(),
                Tone::Warn => AnsiColor::Yellow.on_default(),
                Tone::Bad => AnsiColor::Red.on_default(),
            };
            format!("{style}{text}{style:#}")
        });
        styled.collect()
    }
}
