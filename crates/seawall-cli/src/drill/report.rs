//! The results as one HTML page, with no script and nothing to fetch.

use super::chart::Chart;
use super::figures::SLICE;
use super::summary::{Comparison, LEGEND, Summary};
use crate::output::printable;

const HEAD: &str = include_str!("report.html");

pub fn page(summary: &Summary) -> String {
    let mut page = HEAD.to_owned();
    for breach in &summary.breaches {
        page += &format!("<p class=\"failed\">Failed: {}</p>\n", escape(breach));
    }
    page += "<dl>\n";
    for (topic, text) in &summary.setup {
        page += &format!("<dt>{topic}</dt><dd>{}</dd>\n", escape(text));
    }
    page += &format!(
        "</dl>\n<p class=\"aside\">{LEGEND} Charts show the highest value in each {SLICE:?}.</p>\n"
    );
    page.extend(summary.scenarios.iter().map(section));
    for skipped in &summary.skipped {
        page += &format!("<p class=\"aside\">Skipped: {}</p>\n", escape(skipped));
    }
    page
}

fn section(comparison: &Comparison) -> String {
    let Comparison { scenario, story, ways } = comparison;
    let mut html = format!(
        "<h2 id=\"{scenario}\">{}</h2>\n<p>{}</p>\n<table>\n",
        comparison.title(),
        escape(story)
    );
    for (row, cells) in comparison.cells().iter().enumerate() {
        let tag = if row == 0 { "th" } else { "td" };
        let is_seawall = row > 0 && ways[row - 1].way.is_seawall();
        html += if is_seawall { "<tr class=\"seawall\">" } else { "<tr>" };
        html.extend(cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))));
        html += "</tr>\n";
    }
    html += "</table>\n";
    html.extend(
        comparison.errors().map(|error| format!("<p class=\"aside\">{}</p>\n", escape(&error))),
    );
    let [load, latency] = [Chart::Load, Chart::Latency].map(|chart| chart.draw(comparison));
    html + &format!("<div class=\"charts\">\n{load}\n{latency}\n</div>\n")
}

/// For text between tags.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
