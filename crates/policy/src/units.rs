//! Sizes, times and counts as people write them.

use std::{fmt, str::FromStr, time::Duration};

use crate::settings::text_setting;

/// Bytes. Every unit is binary: `4g`, `4GB` and `4 GiB` are one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

text_setting!(Size, "a size with a unit, such as 512MiB or 4GiB", ["string"]);

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let power = match unit {
            "b" => Some(0),
            "k" | "kb" | "ki" | "kib" => Some(1),
            "m" | "mb" | "mi" | "mib" => Some(2),
            "g" | "gb" | "gi" | "gib" => Some(3),
            "t" | "tb" | "ti" | "tib" => Some(4),
            _ => None,
        };
        let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(n, p)| n * 1024_f64.powi(p));
        match bytes {
            Some(bytes) if (1048576.0..1e18).contains(&bytes) => Ok(Self(bytes as u64)),
            Some(bytes) if bytes < 1e18 => Err(format!("`{text}` is too small; give 1MiB or more")),
            _ => Err(format!("`{text}` is not a size; write a number and a unit, such as `4GiB`")),
        }
    }
}

impl Size {
    /// For people: at most one decimal.
    pub fn rounded(self) -> String {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let number = format!("{:.1}", self.0 as f64 / (1_u64 << (10 * power)) as f64);
        format!("{}{}", number.trim_end_matches(".0"), UNITS[power as usize])
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.trailing_zeros() / 10).min(4);
        write!(f, "{}{}", self.0 >> (10 * power), UNITS[power as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeLimit {
    After(Duration),
    None,
}

text_setting!(TimeLimit, "a time such as 90s, 30m or 2h, or \"none\"", ["string", "integer"]);

impl TimeLimit {
    pub fn get(self) -> Option<Duration> {
        match self {
            Self::After(time) => Some(time),
            Self::None => None,
        }
    }

    /// A bare number is seconds, as for timeout(1).
    pub fn parse_duration(text: &str) -> Result<Duration, String> {
        // Lower case, or humantime would read "30M" as months.
        let mut lower = text.trim().to_ascii_lowercase();
        if lower.parse::<f64>().is_ok() {
            lower.push('s');
        }
        humantime::parse_duration(&lower)
            .ok()
            .filter(|time| time.as_secs() <= u64::from(u32::MAX))
            .ok_or_else(|| {
                format!("`{text}` is not a time; write it like `90s`, `30m`, `2h` or `7d`")
            })
    }
}

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        match Self::parse_duration(text)? {
            Duration::ZERO => Err(format!("`{text}` leaves no time; write `none` for no limit")),
            time => Ok(Self::After(time)),
        }
    }
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::After(time) => humantime::format_duration(*time).fmt(f),
            Self::None => f.write_str("none"),
        }
    }
}

/// A span of time that may be none at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(pub Duration);

text_setting!(Age, "a time such as 3d or 12h, or 0", ["string", "integer"]);

impl FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "0" | "none" => Ok(Self(Duration::ZERO)),
            // Taken as seconds, `min_age = 3` would turn the check off unnoticed.
            number if number.parse::<f64>().is_ok() => {
                Err(format!("`{text}` needs a unit, as in `{number}d`"))
            }
            text => TimeLimit::parse_duration(text).map(Self),
        }
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// Processor time, in thousandths of one CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpus(pub u32);

text_setting!(Cpus, "a number of CPUs, such as 2 or 0.5", ["number", "string"]);

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<f64>() {
            Ok(cpus) if (0.01..=65536.0).contains(&cpus) => {
                Ok(Self((cpus * 1000.0).round() as u32))
            }
            _ => Err(format!("`{text}` is not a number of CPUs; write it like `2` or `0.5`")),
        }
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f64::from(self.0) / 1000.0).fmt(f)
    }
}

/// Processes and threads together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Processes(pub u32);

text_setting!(Processes, "a count of processes and threads", ["integer", "string"]);

impl FromStr for Processes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(count @ 1..=4_000_000) => Ok(Self(count)),
            _ => Err(format!("`{text}` is not a process count; give a number from 1 to 4000000")),
        }
    }
}

impl fmt::Display for Processes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_mean_what_they_look_like() {
        for text in ["4g", "4GB", "4 GiB", "4Gi", "4096m", " 4.0 gb "] {
            assert_eq!(text.parse(), Ok(Size(4 << 30)), "{text}");
        }
        for text in ["", "4", "GiB", "-1g", "0g", "4 gigs", "1,5g", "1e99g", "nan g"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
        assert_eq!(Size(3 << 29).to_string(), "1536MiB");
        assert_eq!(Size(3 << 29).rounded(), "1.5GiB");
        assert_eq!(Size(0).rounded(), "0B");
    }

    #[test]
    fn times_mean_what_they_look_like() {
        for text in ["90m", "90M", "1h30m", "1h 30min", "1.5h", "5400"] {
            assert_eq!(text.parse(), Ok(TimeLimit::After(Duration::from_secs(5400))), "{text}");
        }
        for text in ["", "0", "soon", "-5", "999999999999d"] {
            assert!(text.parse::<TimeLimit>().is_err(), "{text}");
        }
    }
}
