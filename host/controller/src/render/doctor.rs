//! The findings of `berth doctor` as text.

use anstyle::{AnsiColor, Style};
use berth_core::doctor::{Report, Status};
use berth_core::text::{count, line};

use crate::terminal::paint;

const MAX_LINE_LENGTH: usize = 2000;

pub fn findings(report: &Report) -> String {
    let mut text = String::new();
    for finding in &report.findings {
        let (word, style) = match finding.status {
            Status::Ok => ("ok", AnsiColor::Green.on_default()),
            Status::Warning => ("warning", AnsiColor::Yellow.on_default()),
            Status::Failed => ("FAILED", AnsiColor::Red.on_default().bold()),
            Status::Skipped => ("skipped", Style::new().dimmed()),
        };
        let (word, message) = (paint(style, &format!("{word:7}")), line(&finding.message, MAX_LINE_LENGTH));
        text += &format!("{word}  {}: {message}\n", finding.check.as_str());
        text.extend(finding.mend.iter().map(|mend| format!("{:9}to mend it: {}\n", "", line(mend, MAX_LINE_LENGTH))));
    }
    let (failures, warnings) = (report.count(Status::Failed), report.count(Status::Warning));
    text + &format!("\n{}, {}. No write was tried.\n", count(failures, "failure"), count(warnings, "warning"))
}
