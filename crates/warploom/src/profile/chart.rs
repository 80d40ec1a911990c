//! The page's plots, as SVG.

use std::fmt::{Formatter, Result};
use std::ops::Range;

use super::Profile;
use super::html::{Text, colour};
use super::units::{bytes, rate, time};
use crate::measure::Ceilings;
use crate::runtime::{Activity, MemorySample};

const WIDTH: f64 = 1000.0;

/// Where the plots lie across the picture. The labels are to their left.
const ACROSS: Range<f64> = 140.0..WIDTH - 30.0;

const LANE_HEIGHT: f64 = 26.0;

/// Takes values to coordinates.
struct Scale {
    values: Range<f64>,
    onto: Range<f64>,
}

impl Scale {
    fn at(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.onto.start + share.clamp(0.0, 1.0) * (self.onto.end - self.onto.start)
    }

    fn ticks(&self, step: f64) -> impl Iterator<Item = f64> {
        let first = (self.values.start / step).ceil();
        (0..40)
            .map(move |it| (first + f64::from(it)) * step)
            .take_while(|&it| it <= self.values.end)
    }

    /// One, two or five times a power of ten, for at most eight ticks.
    fn round_step(&self) -> f64 {
        let least = (self.values.end - self.values.start) / 8.0;
        let power = 10f64.powf(least.log10().floor());
        [1.0, 2.0, 5.0]
            .map(|it| it * power)
            .into_iter()
            .find(|&it| it >= least)
            .unwrap_or(10.0 * power)
    }
}

fn open(f: &mut Formatter, label: &str, height: f64) -> Result {
    writeln!(
        f,
        "<div class=wide><svg viewBox='0 0 {WIDTH} {height}' role=img aria-label='{label}'>"
    )
}

fn close(f: &mut Formatter, note: &str) -> Result {
    writeln!(f, "</svg></div>\n<p class=note>{note}</p>")
}

/// An upright line of the grid, with its label below.
fn column(f: &mut Formatter, x: f64, bottom: f64, label: &str) -> Result {
    writeln!(
        f,
        "<path class=grid d='M{x:.1} 10V{bottom}'/><text class=middle x={x:.1} y={}>{label}</text>",
        bottom + 18.0
    )
}

/// A level line of the grid, with its label to the left.
fn row(f: &mut Formatter, y: f64, label: &str) -> Result {
    let Range { start, end } = ACROSS;
    writeln!(
        f,
        "<path class=grid d='M{start} {y:.1}H{end}'/><text class=end x={} y={:.1}>{label}</text>",
        start - 8.0,
        y + 4.0
    )
}

fn time_axis(
    f: &mut Formatter,
    values: Range<f64>,
    bottom: f64,
) -> std::result::Result<Scale, std::fmt::Error> {
    let scale = Scale { values: values.start..values.end.max(values.start + 1e-6), onto: ACROSS };
    // Far from the start, three digits would not tell two ticks apart.
    let is_late = values.start > 10.0 * (values.end - values.start);
    let from = if is_late { scale.ticks(scale.round_step()).next().unwrap_or(0.0) } else { 0.0 };
    for tick in scale.ticks(scale.round_step()) {
        let label = if is_late && tick > from {
            format!("+{}", time(tick - from))
        } else if tick == 0.0 {
            "0".into()
        } else {
            time(tick)
        };
        column(f, scale.at(tick), bottom, &label)?;
    }
    Ok(scale)
}

/// Both axes are in powers of ten.
pub(super) fn roofline(f: &mut Formatter, profile: &Profile) -> Result {
    let Some(Ceilings { bandwidth, flop_rate }) = profile.ceilings else {
        return writeln!(f, "<p class=note>The ceilings were not measured.</p>");
    };
    let points = profile.kernels.iter().enumerate().filter_map(|(place, kernel)| {
        let point =
            [kernel.flops? as f64 / kernel.bytes as f64, kernel.flop_rate()?].map(f64::log10);
        point.iter().all(|it| it.is_finite()).then_some((place, point))
    });
    let (points, ridge): (Vec<_>, _) =
        (points.collect(), [flop_rate / bandwidth, flop_rate].map(f64::log10));
    let range = |axis: usize, below: f64, above: f64| {
        let values = || points.iter().map(|it| it.1[axis]);
        (values().fold(ridge[axis] - below, f64::min) - 0.1).floor()
            ..(values().fold(ridge[axis] + above, f64::max) + 0.1).ceil()
    };
    let (x, y) = (
        Scale { values: range(0, 1.5, 0.5), onto: ACROSS },
        Scale { values: range(1, 1.5, 0.0), onto: 370.0..10.0 },
    );
    open(f, "Roofline", 420.0)?;
    for power in x.ticks(1.0) {
        column(
            f,
            x.at(power),
            y.onto.start,
            &format!("{:.*}", -power.min(0.0) as usize, 10f64.powf(power)),
        )?;
    }
    y.ticks(1.0).try_for_each(|power| row(f, y.at(power), &rate(10f64.powf(power), "FLOP/s")))?;
    writeln!(
        f,
        "<text class=middle x={} y=412>operations per byte</text>",
        ACROSS.start.midpoint(ACROSS.end)
    )?;

    // The slope starts at the left edge or at the bottom, whichever it meets.
    let fall = (ridge[0] - x.values.start).min(ridge[1] - y.values.start);
    let ([x0, x1], [y0, y1]) =
        ([fall, 0.0].map(|it| x.at(ridge[0] - it)), [fall, 0.0].map(|it| y.at(ridge[1] - it)));
    writeln!(f, "<path class=roof d='M{x0:.1} {y0:.1}L{x1:.1} {y1:.1}H{}'/>", ACROSS.end)?;
    writeln!(
        f,
        "<text class=end x={:.1} y={:.1}>{}</text>",
        x1 - 24.0,
        y1 - 2.0,
        rate(bandwidth, "B/s")
    )?;
    writeln!(f, "<text x={:.1} y={:.1}>{}</text>", x1 + 12.0, y1 - 8.0, rate(flop_rate, "FLOP/s"))?;
    for &(place, [intensity, speed]) in points.iter().rev() {
        let (kernel, x, y) = (&profile.kernels[place], x.at(intensity), y.at(speed));
        let title = format!(
            "{}: {} at {:.2} operations per byte",
            kernel.name,
            rate(10f64.powf(speed), "FLOP/s"),
            10f64.powf(intensity)
        );
        write!(
            f,
            "<g class={}><title>{}</title><circle cx={x:.1} cy={y:.1} r='10'/>",
            colour(place),
            Text(title)
        )?;
        writeln!(f, "<text class=badge x={x:.1} y={:.1}>{}</text></g>", y + 4.0, place + 1)?;
    }
    let absent = match profile.kernels.len() - points.len() {
        0 => String::new(),
        count => format!(" Left out, with no operations counted: {count}."),
    };
    close(
        f,
        &format!(
            "Kernels under the slope are bound by memory, and those under the flat by arithmetic.{absent}"
        ),
    )
}

pub(super) fn timeline(f: &mut Formatter, profile: &Profile) -> Result {
    let lanes = profile.lanes();
    let bottom = 10.0 + LANE_HEIGHT * lanes.len() as f64;
    open(f, "Timeline", bottom + 26.0)?;
    let start = profile
        .timeline
        .first()
        .filter(|_| profile.omitted_spans > 0)
        .map_or(0.0, |span| span.start);
    let x = time_axis(f, start..profile.seconds, bottom)?;
    for (number, lane) in lanes.iter().enumerate() {
        let top = 14.0 + LANE_HEIGHT * number as f64;
        writeln!(
            f,
            "<text class=end x={} y={}>{}</text>",
            ACROSS.start - 8.0,
            top + 13.0,
            lane.name
        )?;
        // Of the bars that start within one unit the longest is drawn, which bounds the page's size.
        for bars in lane.bars.chunk_by(|a, b| x.at(a.start).floor() == x.at(b.start).floor()) {
            let Some(bar) = bars.iter().max_by(|a, b| a.span.seconds.total_cmp(&b.span.seconds))
            else {
                continue;
            };
            let class = match bar.span.activity {
                Activity::Kernel(place) => colour(place),
                Activity::Upload(_) | Activity::Download(_) => "copy".into(),
                Activity::Compile(_) | Activity::Load(_) | Activity::Tune(_) => "host".into(),
            };
            let (left, title) = (x.at(bars[0].start), Text(profile.title(&bar.span.activity)));
            let width = (x.at(bars[bars.len() - 1].end) - left).max(1.0);
            write!(f, "<rect class={class} x={left:.1} y={top} width={width:.1} height=18>")?;
            writeln!(f, "<title>{title}: {}</title></rect>", time(bar.span.seconds))?;
        }
    }
    let omitted = match profile.omitted_spans {
        0 => String::new(),
        count => format!(" The {count} earliest spans are left out."),
    };
    close(
        f,
        &format!(
            "Colours are those of the table. The Chrome trace shows every span, and can be zoomed.{omitted}"
        ),
    )
}

pub(super) fn memory(f: &mut Formatter, profile: &Profile) -> Result {
    let most = profile.memory.iter().map(|it| it.reserved).max().unwrap_or(0).max(1024);
    let y = Scale { values: 0.0..1.05 * most as f64, onto: 190.0..10.0 };
    open(f, "Memory", 216.0)?;
    let x = time_axis(f, 0.0..profile.seconds, y.onto.start)?;
    y.ticks((most / 5).next_power_of_two() as f64)
        .try_for_each(|it| row(f, y.at(it), &bytes(it as usize)))?;
    for (class, is_used) in [("reserved", false), ("used", true)] {
        let level = |it: &MemorySample| if is_used { it.in_use } else { it.reserved };
        write!(f, "<path class={class} d='M{} {}", ACROSS.start, y.onto.start)?;
        profile
            .memory
            .iter()
            .try_for_each(|it| write!(f, "H{:.1}V{:.1}", x.at(it.at), y.at(level(it) as f64)))?;
        writeln!(f, "H{}V{}'/>", ACROSS.end, y.onto.start)?;
    }
    close(f, "<i class=used></i> in use by tensors <i class=reserved></i> reserved from the driver")
}
