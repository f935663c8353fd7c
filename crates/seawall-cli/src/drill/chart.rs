//! Line charts in SVG. Each stands alone, in colours that read on a light or a dark page.

use super::figures::{Figures, SLICE};
use super::report::escape;
use super::summary::Comparison;
use super::way::Way;
use crate::output::{count, millis};

const WIDTH: f64 = 640.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 66.0;
const BOTTOM: f64 = HEIGHT - 28.0;
const INK: &str = "#737d8a";
const FASTEST_MS: f64 = 0.01;

#[derive(Clone, Copy)]
pub enum Chart {
    Load,
    /// On a logarithmic scale, as hits and loads are thousands of times apart.
    Latency,
}

impl Chart {
    pub fn draw(self, comparison: &Comparison) -> String {
        let curves = || comparison.ways.iter().map(|figures| self.curve(figures));
        let highest = curves().flatten().flatten().copied().fold(1.0, f64::max);
        let slices = curves().map(<[_]>::len).max().unwrap_or(1);
        let seconds = slices as f64 * SLICE.as_secs_f64();
        let (title, ticks): (_, Vec<(f64, String)>) = match self {
            Self::Load => {
                let step = round_step(highest).max(1.0);
                let ticks = (0..=(highest / step).ceil() as u64).map(|n| n as f64 * step);
                (
                    "queries at the database at once",
                    ticks.map(|it| (it, count(it as u64))).collect(),
                )
            }
            Self::Latency => {
                let ticks = (-2..=highest.log10().ceil() as i32).map(|power| 10_f64.powi(power));
                ("the slowest answer", ticks.map(|it| (it, millis(it))).collect())
            }
        };
        let top = ticks.last().map_or(highest, |(value, _)| *value);
        let x = |time: f64| LEFT + (RIGHT - LEFT) * time / seconds;
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * self.scale(value) / self.scale(top);

        let title = escape(&format!("{}: {title}", comparison.title()));
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}"><title>{title}</title><text x="8" y="20" font-size="16" font-weight="600">{title}</text>"#
        );
        for (value, label) in &ticks {
            let (y, x) = (y(*value), LEFT - 8.0);
            svg += &format!(
                r#"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="{INK}" opacity=".25"/><text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            );
        }
        let step = round_step(seconds);
        for time in (0..=(seconds / step) as u32).map(|n| (f64::from(n) * step * 1e3).round() / 1e3)
        {
            let (x, y) = (x(time), BOTTOM + 20.0);
            svg += &format!(r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{time} s</text>"#);
        }
        let mut legend_x = 8;
        for (figures, curve) in comparison.ways.iter().zip(curves()) {
            let point = |(slice, value): (usize, &Option<f64>)| {
                Some(format!("{:.1},{:.1}", x(slice as f64 * SLICE.as_secs_f64()), y((*value)?)))
            };
            let points: Vec<_> = curve.iter().enumerate().filter_map(point).collect();
            let (pen, way) = (pen(figures.way), figures.way.to_string());
            // The first point is given twice, so that a curve of one point shows as a dot.
            let (first, points) = (points.first().cloned().unwrap_or_default(), points.join(" "));
            svg += &format!(
                r#"<g fill="none" stroke-linejoin="round" stroke-linecap="round" {pen}><polyline points="{first} {points}"/><path d="M{legend_x} 42h24"/></g><text x="{}" y="46">{way}</text>"#,
                legend_x + 31
            );
            legend_x += 52 + 7 * way.len();
        }
        svg + "</svg>"
    }

    fn curve(self, figures: &Figures) -> &[Option<f64>] {
        match self {
            Self::Load => &figures.load_curve,
            Self::Latency => &figures.latency_curve,
        }
    }

    fn scale(self, value: f64) -> f64 {
        match self {
            Self::Load => value,
            Self::Latency => (value / FASTEST_MS).max(1.0).log10(),
        }
    }
}

/// The ways differ in dashes and width too, for those who cannot tell the colours apart.
fn pen(way: Way) -> &'static str {
    match way {
        Way::NoCache => r##"stroke="#8b949e" stroke-width="2" stroke-dasharray="5 5""##,
        Way::CacheAside => r##"stroke="#e0701a" stroke-width="2""##,
        Way::Seawall => r##"stroke="#2f81f7" stroke-width="3.5""##,
        Way::SeawallWithFilter => r##"stroke="#1fa463" stroke-width="3.5" stroke-dasharray="1 6""##,
    }
}

/// 1, 2 or 5 times a power of ten, which cuts `span` into at most six steps.
fn round_step(span: f64) -> f64 {
    let power = 10_f64.powf((span / 6.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|times| times * power);
    steps.find(|step| span / step <= 6.0).unwrap_or(power * 10.0)
}
