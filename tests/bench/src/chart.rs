//! The side-by-side measures as bars.

use crate::contender::WINDLASS;
use crate::report::{CONTENDERS, number};
use crate::results::Results;
use crate::suites::{plugins, settle};

const WIDTH: f64 = 680.0;
const LABELS: f64 = 140.0;
const LONGEST_BAR: f64 = 470.0;
const ROW: f64 = 20.0;

pub fn svg(results: &Results) -> String {
    let (mut shapes, mut y) = (Vec::new(), 0.0);
    for measure in [settle::SETTLE, settle::CPU, settle::MEMORY, settle::EDIT_P99, plugins::FURTHER]
    {
        let bars: Vec<_> = CONTENDERS
            .iter()
            .filter_map(|contender| Some((*contender, results.median(measure, contender)?)))
            .collect();
        let Some(longest) = bars.iter().map(|(_, value)| *value).reduce(f64::max) else { continue };
        y += 1.5 * ROW;
        shapes.push(format!(r#"<text x="10" y="{y}" font-weight="bold">{measure}</text>"#));
        for (contender, value) in bars {
            y += ROW;
            let (length, colour) = (
                LONGEST_BAR * value / longest,
                if contender == WINDLASS { "#1f6feb" } else { "#9aa4af" },
            );
            shapes.push(format!(
                r#"<text x="{}" y="{y}" text-anchor="end">{contender}</text>"#,
                LABELS - 8.0
            ));
            shapes.push(format!(
                r#"<rect x="{LABELS}" y="{}" width="{length:.1}" height="14" fill="{colour}"/>"#,
                y - 12.0
            ));
            shapes.push(format!(
                r#"<text x="{:.1}" y="{y}">{}</text>"#,
                LABELS + length + 6.0,
                number(value)
            ));
        }
    }
    let height = y + ROW;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">
<title>Medians; shorter is better</title>
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        shapes.join("\n")
    )
}
