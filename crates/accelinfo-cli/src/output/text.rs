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

impl Tone {
    fn ansi_style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Dim => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Accent => AnsiColor::Cyan.on_default(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warn => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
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
        let mut text = text.to_string();
        if text.contains(is_control) {
            text = printable(&text);
        }
        if !text.is_empty() {
            self.spans.push((text, tone));
        }
        self
    }

    pub fn and_spaces(self, count: usize) -> Self {
        self.and(" ".repeat(count), Tone::Plain)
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
        for (_, span_tone) in &mut self.spans {
            *span_tone = tone;
        }
        self
    }

    /// At most `width` columns, ending in an ellipsis if something was cut.
    pub fn truncated(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let ellipsis = if width > 0 { "…" } else { "" };
        let mut room = width.saturating_sub(ellipsis.width());
        let mut line = Self::default();
        for (text, tone) in self.spans() {
            for (position, c) in text.char_indices() {
                let needed = c.width().unwrap_or(0);
                if needed > room {
                    return line.and(&text[..position], tone).and(ellipsis, tone);
                }
                room -= needed;
            }
            line = line.and(text, tone);
        }
        line
    }

    pub fn to_ansi(&self) -> String {
        let mut ansi = String::new();
        for (text, tone) in self.spans() {
            let style = tone.ansi_style();
            ansi += &format!("{style}{text}{style:#}");
        }
        ansi
    }
}
