//! A profile as one page, which has no script and loads nothing.

use std::fmt::{self, Write};

use super::table::{COLUMNS, details};
use super::{Profile, chart};

/// Shows as text in an element or in a quoted attribute, whatever it holds.
pub(super) struct Text<T>(pub(super) T);

impl<T: fmt::Display> fmt::Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|it| match it {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(it)),
            _ => f.write_char(it),
        })
    }
}

/// The class that colours the kernel at this place. The first few have a colour each.
pub(super) fn colour(place: usize) -> String {
    if place < 8 { format!("k{place}") } else { "rest".into() }
}

impl Profile {
    /// A self-contained page: the advice, the table, a roofline plot, the timeline and the memory curve.
    pub fn html(&self) -> String {
        struct Page<'a>(&'a Profile);
        impl fmt::Display for Page<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.page(f)
            }
        }
        Page(self).to_string()
    }

    fn page(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (device, card) = (Text(&self.device), Text(&self.card));
        writeln!(f, "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>")?;
        writeln!(f, "<meta name=viewport content='width=device-width, initial-scale=1'>")?;
        writeln!(
            f,
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        )?;
        writeln!(
            f,
            "<title>Profile of {device}</title>\n<style>\n{}</style>",
            include_str!("report.css")
        )?;
        writeln!(f, "<h1>{card}</h1>\n<p class=note>{device}: {}</p>\n<dl>", self.headline())?;
        for (heading, fact) in self.facts() {
            writeln!(f, "<div><dt>{heading}</dt><dd>{}</dd></div>", Text(fact))?;
        }
        writeln!(f, "</dl>")?;
        if !self.advice.is_empty() {
            writeln!(f, "<h2>Advice</h2>")?;
        }
        for it in &self.advice {
            let [kernel, finding, remedy] = [&it.kernel, &it.finding, &it.remedy].map(Text);
            writeln!(f, "<p class=advice><b>{kernel}</b>: {finding}.<br>{remedy}.</p>")?;
        }
        self.kernel_table(f)?;
        writeln!(f, "<h2>Roofline</h2>")?;
        chart::roofline(f, self)?;
        writeln!(f, "<h2>Timeline</h2>")?;
        chart::timeline(f, self)?;
        writeln!(f, "<h2>Memory</h2>")?;
        chart::memory(f, self)
    }

    fn kernel_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<h2>Kernels</h2>\n<div class=wide><table>\n<tr><th><th>kernel")?;
        COLUMNS.iter().try_for_each(|column| write!(f, "<th>{column}"))?;
        for (place, kernel) in self.kernels.iter().enumerate() {
            write!(
                f,
                "\n<tr><td><i class={}>{}</i><td><b>{}</b>",
                colour(place),
                place + 1,
                Text(&kernel.name)
            )?;
            details(kernel).try_for_each(|line| write!(f, "<small>{}</small>", Text(line)))?;
            self.cells(kernel).iter().try_for_each(|cell| write!(f, "<td>{cell}"))?;
        }
        writeln!(f, "\n</table></div>")
    }
}
