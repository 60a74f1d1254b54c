//! Reads a file of flagged segments.

use std::collections::{BTreeMap, HashMap};

use sqlx::PgPool;
use uuid::Uuid;

use super::entries::Flagged;
use crate::annotation::releases::GoldReview;
use crate::error::{Error, Result, limited};
use crate::text::keys::folded;
use crate::text::records::{Input, Object, take_text};
use crate::text::tables::{self, Rows};
use crate::text::{counted, excerpt};

const MOST_ROWS: usize = 4_000_000;

/// The reviews that rows can name: by folded title, then by folded name, with their id and size.
pub struct Catalogue(HashMap<String, BTreeMap<String, (Uuid, String, usize)>>);

struct Row {
    review: Uuid,
    position: usize,
    explanation: Option<String>,
    verdict: Option<Option<bool>>,
}

impl Catalogue {
    pub async fn load(db: &PgPool, reviews: &[GoldReview]) -> Result<Self> {
        let sizes: HashMap<Uuid, u64> = reviews.iter().map(|review| (review.id, review.summary.segments)).collect();
        let ids: Vec<Uuid> = sizes.keys().copied().collect();
        let mut papers = HashMap::<_, BTreeMap<_, _>>::new();
        for row in sqlx::query!(
            "select r.id, name, title from reviews r join papers p on p.id = paper_id where r.id = any ($1)",
            &ids
        )
        .fetch_all(db)
        .await?
        {
            papers
                .entry(folded(&row.title))
                .or_default()
                .insert(folded(&row.name), (row.id, row.name, sizes[&row.id] as usize));
        }
        Ok(Self(papers))
    }

    /// What the file flags in each review that it mentions. A segment that is listed twice counts once.
    /// If any row has a verdict, only those that say deficient are flags. Otherwise every row is one.
    pub fn read(&self, file: Input) -> Result<HashMap<Uuid, Flagged>> {
        let name = file.name.clone();
        let mut records = Rows::new(file, &|column| {
            ["paper", "review", "segment", "explanation"].contains(&folded(column).as_str())
        })?;
        let (mut rows, mut first_fault, mut faults) = (Vec::new(), None, 0);
        while let Some(record) = records.next().transpose()? {
            // The first line of our own JSON Lines export, which people fill in and send back.
            if record.object.get("record").is_some_and(|record| record == "dataset") {
                continue;
            }
            match self.read_row(record.object) {
                Ok(_) if rows.len() == MOST_ROWS => {
                    return Err(Error::TooLarge(format!("a file has at most {}.", counted(MOST_ROWS, "row"))).at(name));
                }
                Ok(row) => rows.push(row),
                Err(fault) => {
                    first_fault.get_or_insert_with(|| fault.at(records.place(record.line)));
                    faults += 1;
                }
            }
        }
        let by_verdict = rows.iter().any(|row| row.verdict.flatten().is_some());
        match first_fault {
            Some(fault) if faults > 1 => {
                return Err(Error::invalid(format!("{fault} In all, {} cannot be read.", counted(faults, "row"))));
            }
            Some(fault) => return Err(fault),
            None if rows.is_empty() => return Err(Error::invalid("the file holds no row.").at(name)),
            None if !by_verdict && rows.iter().any(|row| row.verdict.is_some()) => {
                let advice = "its verdict column is empty. Write \"deficient\" in the rows that you flag, or remove the column to flag every row.";
                return Err(Error::invalid(advice).at(name));
            }
            None => {}
        }
        let mut reviews = HashMap::<Uuid, Flagged>::new();
        for row in rows {
            let flagged = reviews.entry(row.review).or_default();
            if !by_verdict || row.verdict == Some(Some(true)) {
                let known = flagged.entry(row.position).or_default();
                known.extend(row.explanation.filter(|_| known.is_empty()));
            }
        }
        Ok(reviews)
    }

    fn read_row(&self, mut row: Object) -> Result<Row> {
        let mut needed = |name| {
            take_text(&mut row, name)?.ok_or_else(|| {
                Error::invalid(format!("there is no \"{name}\". A row has a paper, a review and a segment."))
            })
        };
        let (title, name, position) = (needed("paper")?, needed("review")?, needed("segment")?);
        let title_shown = || format!("{:?}", excerpt(&title, 120));
        let paper = self
            .0
            .get(&folded(&title))
            .ok_or_else(|| Error::invalid(format!("the release has no paper {}.", title_shown())))?;
        let (id, name, size) = paper.get(&folded(&name)).ok_or_else(|| {
            let known: Vec<&str> = paper.values().map(|(_, name, _)| name.as_str()).collect();
            Error::invalid(format!(
                "{} has no review {:?}. It has {}.",
                title_shown(),
                excerpt(&name, 60),
                known.join(", ")
            ))
        })?;
        let position = tables::whole_number(&position).filter(|position| position < size).ok_or_else(|| {
            Error::invalid(format!(
                "{name} of {} has no segment {}. Its segments are 0 to {}.",
                title_shown(),
                excerpt(&position, 20),
                size - 1
            ))
        })?;
        let explanation = take_text(&mut row, "explanation")?.filter(|text| !text.trim().is_empty());
        limited("explanation", explanation.as_deref().unwrap_or_default(), 10_000)?;
        Ok(Row { review: *id, position, explanation, verdict: verdict(&row)? })
    }
}

/// What a row's verdict says. `None` if it has no such column, and `Some(None)` if that is blank.
fn verdict(row: &Object) -> Result<Option<Option<bool>>> {
    const YES: &[&str] = &["yes", "true", "1"];
    const NO: &[&str] = &["no", "false", "0"];
    let mut blank = None;
    for (column, value) in row {
        let (flagged, fine) = match folded(column).as_str() {
            "verdict" => (&["deficient"][..], &["fine"][..]),
            "deficient" => (YES, NO),
            "reliability" => (NO, YES),
            _ => continue,
        };
        let word = folded(&value.as_str().map_or_else(|| value.to_string(), String::from));
        if value.is_null() || word.is_empty() {
            blank = Some(None);
        } else if flagged.contains(&word.as_str()) || fine.contains(&word.as_str()) {
            return Ok(Some(Some(flagged.contains(&word.as_str()))));
        } else {
            return Err(Error::invalid(format!("{column:?} is {value}, not \"{}\" or \"{}\".", flagged[0], fine[0])));
        }
    }
    Ok(blank)
}
