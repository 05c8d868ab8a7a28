//! Tokens, dollars and durations as people type and read them.

use std::fmt;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

/// Millionths of a dollar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(pub i64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Usd {
        Usd((dollars.clamp(0.0, 1e9) * 1e6).round() as i64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A fraction of a cent is not shown as nothing.
        let places = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.places$}", self.dollars()))
    }
}

/// `200k`, `200,000`, `1.5M`.
pub fn tokens(text: &str) -> Result<i64, String> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches("tokens").trim_end();
    let (digits, scale) = match number.char_indices().last() {
        Some((at, 'k')) => (&number[..at], 1_000),
        Some((at, 'm')) => (&number[..at], 1_000_000),
        _ => (number, 1),
    };

    // `1.000` is a thousand to some and one to others.
    let is_doubtful = scale == 1 && digits.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3);
    let value = if is_doubtful { None } else { scaled(digits, scale) };
    value.ok_or_else(|| format!("`{text}` is not a number of tokens: write it like 200k or 200,000"))
}

/// `$2.50`, `2.5`, `2 USD`.
pub fn usd(text: &str) -> Result<Usd, String> {
    let lower = text.to_lowercase().replace("usd", "");
    let micros = scaled(lower.trim().trim_matches('$'), 1_000_000);
    micros.map(Usd).ok_or_else(|| format!("`{text}` is not an amount of dollars: write it like 2.50 or $2.50"))
}

/// `90s`, `1h 30m`, `2 hours`, in milliseconds.
pub fn duration(text: &str) -> Result<i64, String> {
    let lower = text.trim().to_lowercase();
    let span = lower.parse::<jiff::Span>().ok();
    let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    let millis = match length {
        Some(length) => Some(length.as_millis()),
        None if lower == "0" => Some(0),
        None => None,
    };

    let millis = millis.and_then(|millis| i64::try_from(millis).ok()).filter(|millis| (0..=LONGEST).contains(millis));
    millis.ok_or_else(|| format!("`{text}` is not a duration: give a unit, like 90s, 10m or 1h 30m"))
}

/// A moment in the past: `2h` ago, `2026-03-07`, `2026-03-07 09:30`, `today` or `yesterday`, in the zone of `now`.
pub fn moment(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let lower = text.trim().to_lowercase();
    if let Ok(millis) = duration(lower.trim_end_matches(" ago")) {
        return Ok(now.timestamp() - SignedDuration::from_millis(millis));
    }
    if let Ok(exact) = lower.parse() {
        return Ok(exact);
    }

    let local = match lower.as_str() {
        "today" => Ok(now.date().into()),
        "yesterday" => now.date().yesterday().map(Into::into),
        date => date.parse::<DateTime>(),
    };
    let zoned = local.and_then(|local| local.to_zoned_datetime(now.time_zone().clone()));
    zoned
        .map(|zoned| zoned.timestamp())
        .map_err(|_| format!("`{text}` is not a time: write it like 2h, 2026-03-07, today or yesterday"))
}

/// Ten years, which keeps every deadline inside the calendar.
const LONGEST: i64 = 3650 * 86_400_000;

/// A decimal number times `scale`, if that is whole. Commas must group thousands.
fn scaled(number: &str, scale: i64) -> Option<i64> {
    let number = number.trim().replace(['_', ' ', '\u{a0}', '\u{202f}'], ",");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let is_grouped =
        whole.split(',').skip(1).all(|group| group.len() == 3) && !whole.starts_with(',') && !whole.starts_with("0,");
    if !is_grouped {
        return None;
    }

    let fraction = fraction.trim_end_matches('0');
    let digits: u64 = format!("{}{fraction}", whole.replace(',', "")).parse().ok()?;
    let divisor = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
    let product = i128::from(digits) * i128::from(scale);
    if product % divisor != 0 {
        return None;
    }
    i64::try_from(product / divisor).ok().filter(|value| *value < 1 << 50)
}

/// `950`, `12.3k`, `1.2M`.
pub fn show_tokens(tokens: i64) -> String {
    let short = |value: f64, unit| format!("{}{unit}", format!("{value:.1}").trim_end_matches(".0"));
    match tokens.abs() {
        ..1_000 => tokens.to_string(),
        1_000..999_950 => short(tokens as f64 / 1e3, "k"),
        _ => short(tokens as f64 / 1e6, "M"),
    }
}

/// A moment to come, in the zone of `now`: `at 21:05`, `on Tue at 21:05`, and with seconds if it is near.
pub fn show_moment(moment: Timestamp, now: &ZonedDateTime) -> String {
    let local = moment.to_zoned_datetime(now.time_zone().clone());
    let wait = now.timestamp().duration_until(moment);
    let form = if wait.as_mins() < 5 {
        "at %H:%M:%S"
    } else if local.date() == now.date() {
        "at %H:%M"
    } else if wait.as_hours() < 6 * 24 {
        "on %a at %H:%M"
    } else {
        "on %Y-%m-%d at %H:%M"
    };
    local.strftime(form).to_string()
}

/// `45s`, `4m`, `1h 30m`, `3d`.
pub fn show_duration(millis: i64) -> String {
    let seconds = millis.max(0) / 1000;
    match (seconds / 3600, seconds / 60 % 60) {
        (0, 0) => format!("{seconds}s"),
        (0, minutes) if minutes < 3 && seconds % 60 > 0 => format!("{minutes}m {}s", seconds % 60),
        (0, minutes) => format!("{minutes}m"),
        (hours @ 48.., _) => format!("{}d", hours / 24),
        (hours, 0) => format!("{hours}h"),
        (hours, minutes) => format!("{hours}h {minutes}m"),
    }
}

/// How long it is from one moment to a later one.
pub fn show_interval(from: Timestamp, to: Timestamp) -> String {
    show_duration(from.duration_until(to).as_millis() as i64)
}

#[test]
fn amounts_read_as_typed_and_doubtful_ones_are_refused() {
    for text in ["200k", "200K", "200,000", "200_000", "200 000", "0.2M", "200000.0", "200k tokens"] {
        assert_eq!(tokens(text), Ok(200_000), "{text}");
    }
    for text in ["$2.50", "2.5", "2.50 USD", "$ 2.5"] {
        assert_eq!(usd(text), Ok(Usd(2_500_000)), "{text}");
    }
    for text in ["1h 30m", "90m", "1h30m", "1.5h", "90 Minutes", "5400s"] {
        assert_eq!(duration(text), Ok(5_400_000), "{text}");
    }
    assert!(["200.000", "1,5k", "-1", "1.5", "", "1e99"].iter().all(|text| tokens(text).is_err()));
    assert!(["2,50", "€2", "-1", "NaN"].iter().all(|text| usd(text).is_err()));
    assert!(["90", "-5m", "soon", "9999999h"].iter().all(|text| duration(text).is_err()));
}

#[test]
fn a_moment_is_a_duration_ago_or_a_time_in_the_users_zone() {
    let now = super::sim::World::new(|_| {}).now;
    for (text, expected) in [
        ("90m", "2026-03-07T15:30"),
        ("2 days ago", "2026-03-05T17:00"),
        ("Today", "2026-03-07T05:00"),
        ("yesterday", "2026-03-06T05:00"),
        ("2026-03-01", "2026-03-01T05:00"),
        ("2026-03-01 09:30", "2026-03-01T14:30"),
        ("2026-03-01T09:30:00Z", "2026-03-01T09:30"),
    ] {
        assert_eq!(moment(text, &now).unwrap().strftime("%FT%R").to_string(), expected, "{text}");
    }
    assert!(["", "3", "03/01", "2026-13-01", "tomorrow"].iter().all(|text| moment(text, &now).is_err()));
}
