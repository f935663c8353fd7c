//! Columns of text for a terminal.

use std::fmt;

use console::{Alignment, Style, measure_text_width, pad_str};

use crate::output::printable;

/// Cells are made printable, so they may hold users' text.
pub struct Table {
    /// How many columns, from the left, hold words. The rest hold numbers, and align right.
    word_columns: usize,
    rows: Vec<(Vec<String>, Style)>,
}

impl Table {
    pub fn new(word_columns: usize, header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self { word_columns, rows: Vec::new() };
        table.row(header, Style::new().dim());
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>, style: Style) {
        self.rows.push((cells.into_iter().map(|cell| printable(cell.as_ref())).collect(), style));
    }

    fn width(&self, column: usize) -> usize {
        let cells = self.rows.iter().filter_map(|(cells, _)| cells.get(column));
        cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<_> = (0..self.rows[0].0.len()).map(|column| self.width(column)).collect();
        for (cells, style) in &self.rows {
            let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
                let side =
                    if column < self.word_columns { Alignment::Left } else { Alignment::Right };
                pad_str(cell, *width, side, None)
            });
            writeln!(f, "  {}", style.apply_to(padded.collect::<Vec<_>>().join("   ").trim_end()))?;
        }
        Ok(())
    }
}
