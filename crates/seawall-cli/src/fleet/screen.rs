//! The live view of `top`.

use std::pin::pin;

use anyhow::Result;
use console::measure_text_width;
use futures_util::{StreamExt, stream};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Row, Table, TableState};
use ratatui::{DefaultTerminal, Frame};
use seawall::Degradation;
use tokio::sync::mpsc;

use super::overview::Overview;
use super::sheet::Sheet;
use super::top::Watch;
use crate::exit;

/// A table's title and header.
const CHROME: u16 = 2;
/// Figures are left out, from the right, before names get less room than this.
const NARROWEST_NAME: usize = 14;

struct Screen {
    overview: Overview,
    /// Why the last update failed.
    trouble: Option<String>,
    chosen: TableState,
}

pub async fn show(overview: Overview, watch: Watch) -> Result<()> {
    let screen = Screen { overview, trouble: None, chosen: TableState::new().with_selected(0) };
    let result = screen.run(&mut ratatui::try_init()?, watch).await;
    ratatui::restore();
    result
}

impl Screen {
    async fn run(mut self, terminal: &mut DefaultTerminal, watch: Watch) -> Result<()> {
        let (sender, mut events) = mpsc::channel(1);
        std::thread::spawn(move || while sender.blocking_send(event::read()).is_ok() {});
        let updates = stream::unfold(watch, async |mut watch| Some((watch.next().await, watch)));
        let (mut updates, mut stopped) = (pin!(updates), pin!(exit::interrupted()));
        loop {
            terminal.draw(|frame| self.draw(frame))?;
            tokio::select! {
                Some(update) = updates.next() => match update {
                    Ok(overview) => (self.overview, self.trouble) = (overview, None),
                    Err(error) => self.trouble = Some(exit::describe(&error)),
                },
                Some(event) = events.recv() => {
                    if !self.goes_on_after(&event?) {
                        return Ok(());
                    }
                }
                stopped = &mut stopped => return Ok(stopped?),
            }
        }
    }

    fn goes_on_after(&mut self, event: &Event) -> bool {
        let Some(key) = event.as_key_press_event() else { return true };
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return false,
            KeyCode::Down | KeyCode::Char('j') => self.chosen.select_next(),
            KeyCode::Up | KeyCode::Char('k') => self.chosen.select_previous(),
            _ => {}
        }
        true
    }

    fn draw(&mut self, frame: &mut Frame) {
        let overview = &self.overview;
        let last = overview.caches.len().saturating_sub(1);
        let chosen = self.chosen.selected().unwrap_or(0).min(last);
        self.chosen.select(Some(chosen));
        let third = (frame.area().height / 3).max(CHROME + 1);
        let height = |rows: usize| Constraint::Length(third.min(CHROME + rows.min(999) as u16));
        let [headline, caches, keys, nodes, help] = frame.area().layout(&Layout::vertical([
            Constraint::Length(1),
            height(overview.caches.len() + 1),
            height(11),
            Constraint::Fill(1),
            Constraint::Length(1),
        ]));

        let line = match &self.trouble {
            Some(trouble) => Line::from(format!("OUT OF DATE: {trouble}")).red(),
            None if overview.degradation != Degradation::Off => {
                Line::from(overview.headline()).red()
            }
            None => Line::from(overview.headline()),
        };
        frame.render_widget(line.bold(), headline);
        let table_of_caches = table(overview.cache_sheet(), caches);
        let highlighted = table_of_caches.row_highlight_style(Style::new().reversed());
        frame.render_stateful_widget(highlighted, caches, &mut self.chosen);
        if let Some(cache) = overview.caches.get(chosen) {
            let halves: [_; 2] =
                keys.layout(&Layout::horizontal([Constraint::Fill(1); 2]).spacing(2));
            for (sheet, area) in cache.key_sheets().into_iter().zip(halves) {
                frame.render_widget(table(sheet, area), area);
            }
        }
        frame.render_widget(table(overview.node_sheet(), nodes), nodes);
        frame.render_widget(Line::from("↑↓ choose a cache   q quit").dim(), help);
    }
}

/// Paths differ at their ends, so that is the part to keep.
fn tail(name: &str, width: usize) -> String {
    if measure_text_width(name) <= width {
        return name.into();
    }
    let mut ends = name.char_indices().map(|(at, _)| &name[at..]);
    format!("…{}", ends.find(|end| measure_text_width(end) < width).unwrap_or_default())
}

fn table(Sheet { title, header, rows }: Sheet, area: Rect) -> Table<'static> {
    let width = |column: usize| {
        let cells = rows.iter().map(|(cells, _)| &cells[column]).chain([&header[column]]);
        cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0)
    };
    // A figure that is cut short would read as another.
    let mut room = usize::from(area.width).saturating_sub(NARROWEST_NAME);
    let figures = (1..header.len()).map_while(|column| {
        room = room.checked_sub(width(column) + 1)?;
        Some(Constraint::Length(width(column) as u16))
    });
    let widths: Vec<_> = [Constraint::Fill(1)].into_iter().chain(figures).collect();
    let name_width = NARROWEST_NAME + room;
    let row = |mut cells: Vec<String>| {
        cells[0] = tail(&cells[0], name_width);
        let lines = cells.into_iter().take(widths.len()).map(Line::from).enumerate();
        Row::new(lines.map(|(column, line)| if column == 0 { line } else { line.right_aligned() }))
    };
    let rows: Vec<_> = rows
        .into_iter()
        .map(|(cells, trouble)| if trouble { row(cells).red() } else { row(cells) })
        .collect();
    let block = Block::new().borders(Borders::TOP).title(format!("{title} "));
    Table::new(rows, &widths).header(row(header).dim()).block(block)
}

#[cfg(test)]
mod tests {
    use ratatui::buffer::Buffer;
    use ratatui::widgets::Widget;

    use super::*;

    #[test]
    fn a_narrow_table_keeps_the_ends_of_names_and_only_whole_figures() {
        let cells = |cells: [&str; 3]| cells.map(String::from).to_vec();
        let rows = vec![(cells(["shop::products::product", "1,234", "56,789"]), false)];
        let sheet = Sheet { title: "Caches".into(), header: cells(["cache", "a", "b"]), rows };
        let mut buffer = Buffer::empty(Rect::new(0, 0, 22, 3));
        Widget::render(table(sheet, buffer.area), buffer.area, &mut buffer);
        let last_line: String = buffer.content[44..].iter().map(|cell| cell.symbol()).collect();
        assert_eq!(last_line, "…oducts::product 1,234");
    }
}
