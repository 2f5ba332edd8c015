//! Text that differs each time that an unchanged program runs: the date, the time, and fresh ids.
//!
//! A date counts as the same only if it is as far from the day of its call as the recorded one was.
//! So today's date passes, and an edit from one year to another does not.

use std::sync::LazyLock;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::run::{Call, CallKind};
use crate::text::pattern;
use crate::text::secrets::each_string;

/// Fields of a model's request that only say who is asking.
const SENDER_FIELDS: [&str; 4] = ["metadata", "user", "safety_identifier", "prompt_cache_key"];
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// A UUID, a random one without its dashes, and the address of a Python object.
const ID: &str = "(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}|0x[0-9a-f]{9,16})";
const MARK: &str = "‹volatile›";
const RECENT_SECONDS: i64 = 600;
const SECONDS_A_DAY: i64 = 86_400;

static IDS: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i-u:{ID})")));

static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!(r"(?:{})[a-z]*\.?", MONTHS.join("|"));
    let (year, part, nth) = ("20[0-9]{2}", "[0-9]{1,2}", "[0-9]{1,2}(?:st|nd|rd|th)?");
    let date = [
        format!("{year} ?年 ?{part} ?月(?: ?{part} ?[日号])?"),
        format!("{year}[-/.]{part}[-/.]{part}|{part}[-/.]{part}[-/.]{year}"),
        format!("{month} +{nth},? {year}|{nth} (?:of )?{month},? {year}|{month},? {year}"),
        format!("{year}[01][0-9][0-3][0-9](?:[_T-]?[0-9]{{6}})?"),
    ];
    let weekday = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)[一二三四五六日天])";
    let (minutes, seconds) = (
        format!("{part}[:时点][0-9]{{2}}分?"),
        r":?[0-9]{2}(?:[.,][0-9]+)?秒?",
    );
    let zone = "(?: ?[ap]m)?(?: ?(?:z|utc|gmt))?(?: ?[+-][0-9]{2}:?[0-9]{2})?";
    pattern(&format!(
        "(?i)(?<id>{ID})\
         |(?:{weekday},? )?(?<date>{})(?:[ ,(（，]*{weekday}[)）]?)?(?:(?:t|,? | at )?{minutes}(?:{seconds})?{zone})?\
         |(?<time>{part}:[0-9]{{2}}:[0-9]{{2}}(?:\\.[0-9]+)?{zone})\
         |(?-u:\\b)(?<epoch>[12][0-9]{{9}})(?:[0-9]{{3}}|\\.[0-9]+)?(?-u:\\b)",
        date.join("|")
    ))
});

/// A request, taken apart.
pub struct Volatile {
    /// The request with a mark for each volatile text.
    pub rest: Value,
    texts: Vec<(String, Kind)>,
    asked_at: Timestamp,
}

enum Kind {
    Id,
    /// A time of day, and whether the clock showed it shortly before the call.
    Time {
        is_recent: bool,
    },
    /// A date or a moment, by each reading of it: how many days it lies after the call.
    Days(Vec<i64>),
}

impl Volatile {
    pub fn of(mut request: Value, call: &Call) -> Self {
        let (asked_at, mut texts) = (call.started.unwrap_or_default(), Vec::new());
        if let (Value::Object(fields), CallKind::Model | CallKind::Embedding) =
            (&mut request, call.kind)
        {
            fields.retain(|name, _| !SENDER_FIELDS.contains(&name.as_str()));
        }
        replace(&mut request, |found| {
            texts.push((found[0].to_owned(), Kind::of(found, asked_at)));
            MARK.to_owned()
        });
        Self {
            rest: request,
            texts,
            asked_at,
        }
    }

    /// If `now` is this request made again, each id of this one with the one in its place.
    pub fn ids_if_same(&self, now: &Self) -> Option<Vec<(String, String)>> {
        let mut ids = Vec::new();
        for (then, today) in self
            .texts
            .iter()
            .zip(&now.texts)
            .filter(|(a, b)| a.0 != b.0)
        {
            if !self.is_same(&then.1, &today.1, now) {
                return None;
            } else if matches!(then.1, Kind::Id) {
                ids.push((then.0.clone(), today.0.clone()));
            }
        }
        Some(ids)
    }

    fn is_same(&self, then: &Kind, today: &Kind, now: &Self) -> bool {
        let days_since = (now.asked_at.as_second() - self.asked_at.as_second()) / SECONDS_A_DAY;
        // A time zone may put either date a day off.
        let is_same = |(a, b): (&i64, &i64)| {
            a == b || (a.abs() <= 1 && b.abs() <= 1) || (days_since > 1 && a.abs_diff(*b) <= 1)
        };
        match (then, today) {
            (Kind::Days(then), Kind::Days(today)) => {
                then.iter().cartesian_product(today).any(is_same)
            }
            (Kind::Id, Kind::Id) => true,
            (Kind::Time { .. }, Kind::Time { is_recent }) => *is_recent,
            _ => false,
        }
    }
}

impl Kind {
    fn of(found: &Captures, asked_at: Timestamp) -> Self {
        let today = Offset::UTC.to_datetime(asked_at).date();
        if let Some(date) = found.name("date") {
            let after = |date: Date| date.duration_since(today).as_secs() / SECONDS_A_DAY;
            Self::Days(
                readings(date.as_str(), today)
                    .into_iter()
                    .map(after)
                    .collect(),
            )
        } else if let Some(epoch) = found.name("epoch") {
            let seconds = epoch.as_str().parse().unwrap_or(0) - asked_at.as_second();
            // Any other number of ten digits is no time.
            Self::Days(Vec::from_iter((seconds.abs() < SECONDS_A_DAY).then_some(0)))
        } else if found.name("id").is_some() {
            Self::Id
        } else {
            Self::Time {
                is_recent: is_recent(&found[0], asked_at),
            }
        }
    }
}

/// Whether `time` is on the clock of UTC or of this machine, in the minutes up to `moment`.
fn is_recent(time: &str, moment: Timestamp) -> bool {
    const HALF_A_DAY: i64 = SECONDS_A_DAY / 2;
    let parts = time
        .split(|c: char| !c.is_ascii_digit())
        .take(3)
        .flat_map(str::parse::<i64>);
    let shown = parts.fold(0, |seconds, part| seconds * 60 + part);
    [Offset::UTC, TimeZone::system().to_offset(moment)]
        .iter()
        .any(|offset| {
            let clock = moment.as_second() + i64::from(offset.seconds());
            (clock - shown).rem_euclid(HALF_A_DAY) <= RECENT_SECONDS
        })
}

/// The days that `text` may mean. A month alone stands for the same day of it as `today` is.
fn readings(text: &str, today: Date) -> Vec<Date> {
    let lower = text.to_lowercase();
    let mut digits = lower
        .split(|c: char| !c.is_ascii_digit())
        .filter(|part| !part.is_empty())
        .collect_vec();
    if let Some(compact) = digits.first().copied().filter(|first| first.len() >= 8) {
        digits = vec![&compact[..4], &compact[4..6], &compact[6..8]];
    }
    let (years, mut rest): (Vec<i16>, Vec<i16>) = digits
        .iter()
        .flat_map(|part| part.parse::<i16>())
        .partition(|number| *number > 99);
    let named = (1..).zip(MONTHS).find(|(_, name)| lower.contains(name));
    rest.splice(..0, named.map(|(month, _)| month));
    let is_ambiguous = named.is_none() && digits.first().is_some_and(|first| first.len() < 4);
    let pairs = match rest[..] {
        [a, b] if is_ambiguous => vec![(a, b), (b, a)],
        [month, day] => vec![(month, day)],
        [month] => vec![(month, today.day().min(28).into())],
        _ => Vec::new(),
    };
    let date = |(month, day): (i16, i16)| Date::new(*years.first()?, month as i8, day as i8).ok();
    let dates = pairs.into_iter().filter_map(date);
    let is_this_month =
        |date: &Date| rest.len() == 1 && date.first_of_month() == today.first_of_month();
    dates
        .map(|date| if is_this_month(&date) { today } else { date })
        .collect()
}

fn replace(value: &mut Value, mut with: impl FnMut(&Captures) -> String) {
    each_string(value, &mut |text| {
        if let std::borrow::Cow::Owned(changed) = ANY.replace_all(text, &mut with) {
            *text = changed;
        }
    });
}

/// Gives the `recorded` request of `call` the dates and ids of `now`, so that only a real change shows.
pub fn bring_up_to_date(recorded: &mut Value, call: &Call, now: &Volatile) {
    let then = Volatile::of(Value::Null, call);
    let mut todays = now.texts.iter();
    replace(recorded, |found| {
        let kind = Kind::of(found, then.asked_at);
        let today = todays
            .next()
            .filter(|(_, today)| then.is_same(&kind, today, now));
        today.map_or(&found[0], |(text, _)| text).to_owned()
    });
}

/// Puts a mark for each date, time and id in a state.
pub fn mask(state: &mut Value) {
    replace(state, |_| MARK.to_owned());
}

pub fn ids_in(text: &str) -> impl Iterator<Item = &str> {
    IDS.find_iter(text).map(|id| id.as_str())
}

pub fn without_ids(text: &str) -> String {
    IDS.replace_all(text, MARK).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(then: &str, now: &str, today: &str) -> bool {
        let [then, now] = [(then, "2026-03-14"), (now, today)].map(|(text, day)| {
            let started = format!("{day}T10:00:00Z").parse().ok();
            Volatile::of(
                text.into(),
                &Call {
                    started,
                    ..Call::default()
                },
            )
        });
        then.rest == now.rest && then.ids_if_same(&now).is_some()
    }

    #[test]
    fn the_clock_and_fresh_ids_are_no_change() {
        for (then, now) in [
            ("Today is 2026-03-14.", "Today is 2026-11-02."),
            (
                "2026-03-14T10:00:00.123456+08:00",
                "2026-11-03T01:59:07.5+08:00",
            ),
            (
                "Saturday, March 14, 2026 at 10:00 AM",
                "Monday, November 2, 2026 at 9:41 PM",
            ),
            (
                "Sat Mar 14 2026 10:00:00 GMT+0000",
                "Mon Nov 02 2026 11:12:13 GMT+0000",
            ),
            (
                "今天是2026年3月14日（星期六）",
                "今天是2026年11月2日（星期一）",
            ),
            (
                "14/03/2026 and 20260314_100000",
                "02/11/2026 and 20261102_101501",
            ),
            ("at 09:59:58", "at 09:58:31"),
            ("as of March 2026", "as of November 2026"),
            ("since 2026-03-07", "since 2026-10-26"),
            ("t=1773482400.25", "t=1793613600.5"),
            (
                "run 0b9c1d52-77aa-4c1e-9d0f-3a5b6c7d8e9f",
                "run 11111111-2222-4333-8444-555555555555",
            ),
            ("<Index at 0x7f3a2c001b50>", "<Index at 0x7f99aa00ffe0>"),
        ] {
            assert!(is_same(then, now, "2026-11-02"), "{then}");
        }
    }

    #[test]
    fn an_edited_date_or_number_is_a_change() {
        for (then, now) in [
            ("Prices on 2024-01-01", "Prices on 2024-01-02"),
            ("Prices in March 2024", "Prices in April 2024"),
            ("Today is 2026-03-14", "Today is 2025-03-14"),
            ("Order 1000000001", "Order 2000000001"),
            ("Order 1000000001", "Order 1000000002"),
            ("Clip from 00:01:30", "Clip from 00:45:00"),
            ("Meet at 10:30", "Meet at 11:30"),
            ("Write 500 words", "Write 600 words"),
        ] {
            assert!(!is_same(then, now, "2026-03-14"), "{then}");
        }
    }
}
