//! Splitting and merging a review's segments.
//!
//! The old segments are archived with their history. What was said of them is carried to the new ones, unconfirmed:
//! before adjudication the annotators confirm it, and afterwards an adjudicator does.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::bundles::{self, Bundle};
use super::judgement::{Judgement, Verdict};
use super::labels::Label;
use super::settlement::{Decision, Settlement};
use crate::accounts::{Access, Role, audit, blindness};
use crate::corpus::reading::{self, BlindReview};
use crate::error::{Error, Result, limited};
use crate::text::records::Object;
use crate::text::sections;

#[derive(Serialize, ToSchema)]
pub struct Segmentation {
    pub title: String,
    pub reviews: Vec<BlindReview>,
}

async fn require_open(db: &mut PgConnection, access: &Access, paper: Uuid) -> Result<()> {
    access.require(Role::Admin)?;
    access.require_reviews()?;
    blindness::require_open(db, access, paper).await
}

pub async fn view(db: &PgPool, access: &Access, bundle: Uuid) -> Result<Segmentation> {
    let db = &mut *db.acquire().await?;
    let paper =
        sqlx::query!("select p.id, title from papers p join bundles b on b.paper_id = p.id where b.id = $1", bundle)
            .fetch_one(&mut *db)
            .await?;
    require_open(db, access, paper.id).await?;
    Ok(Segmentation { title: paper.title, reviews: reading::reviews(db, bundle).await? })
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Recut {
    /// `text` is the segment's own, with an empty line at each cut.
    Split { text: String },
    /// With the segment after it.
    Merge,
}

struct Old {
    id: Uuid,
    review_id: Uuid,
    position: i32,
    text: String,
    fields: Json<Object>,
}

pub async fn recut(db: &PgPool, access: &Access, bundle: Uuid, segment: Uuid, recut: &Recut) -> Result<()> {
    let mut tx = db.begin().await?;
    let bundle = bundles::lock(&mut tx, access, bundle).await?;
    require_open(&mut tx, access, bundle.paper_id).await?;
    // These wait for saves in flight, and hold back later ones.
    sqlx::query!("select from assignments where bundle_id = $1 order by id for no key update", bundle.id)
        .execute(&mut *tx)
        .await?;
    let old = sqlx::query_as!(
        Old,
        r#"select s.id, s.review_id, s.position, s.text, s.fields as "fields: _" from segments s join segments first using (bundle_id, review_id)
           where s.bundle_id = $1 and first.id = $2 and not first.archived and not s.archived
             and s.position between first.position and first.position + $3 order by s.position"#,
        bundle.id,
        segment,
        i32::from(matches!(recut, Recut::Merge))
    );
    let old = old.fetch_all(&mut *tx).await?;
    let texts = match (recut, &old[..]) {
        (_, []) => return Err(Error::not_found("segment")),
        (Recut::Split { text }, [only, ..]) => pieces(&only.text, text)?,
        (Recut::Merge, [first, second]) => vec![
            limited("merged segment", &format!("{} {}", first.text.trim_end(), second.text.trim_start()), 20_000)?
                .into(),
        ],
        (Recut::Merge, _) => return Err(Error::invalid("This is the last segment of its review.")),
    };
    let old_ids: Vec<Uuid> = old.iter().map(|segment| segment.id).collect();
    let new_ids: Vec<Uuid> = texts.iter().map(|_| Uuid::new_v4()).collect();
    let settlement = Settlement::load(&mut tx, bundle.id).await?;
    let rulings = settlement.rulings(&old_ids);

    replace(&mut tx, bundle.id, &old, &new_ids, &texts).await?;
    carry_labels(&mut tx, &bundle, &old_ids, &new_ids).await?;
    if bundle.locked {
        carry_rulings(&mut tx, access, &bundle, &rulings, &new_ids).await?;
    } else {
        bundle.refresh(&mut tx).await?;
    }
    audit::record(
        &mut *tx,
        access,
        Some(bundle.paper_id),
        if new_ids.len() > 1 { "Split a segment" } else { "Merged two segments" },
    )
    .await?;
    Ok(tx.commit().await?)
}

/// Cuts the original where `marked` has its empty lines. Apart from white space, the two must be equal.
fn pieces(original: &str, marked: &str) -> Result<Vec<String>> {
    let solid = |text: &str| text.split_whitespace().collect::<String>();
    if solid(original) != solid(marked) {
        return Err(Error::invalid("Only add empty lines. The reviewer's words cannot be changed."));
    }
    let lines: Vec<&str> = marked.lines().collect();
    let (mut pieces, mut rest) = (Vec::new(), original);
    for piece in lines.split(|line| line.trim().is_empty()).filter(|piece| !piece.is_empty()) {
        let mut solid_ends = rest.char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(at, c)| at + c.len_utf8());
        let end = solid_ends.nth(solid(&piece.concat()).chars().count() - 1).expect("the texts are equal");
        pieces.push(rest[..end].trim().to_owned());
        rest = &rest[end..];
    }
    if (2..=200).contains(&pieces.len()) {
        Ok(pieces)
    } else {
        Err(Error::invalid("Put an empty line at each place where the segment should be cut."))
    }
}

async fn replace(tx: &mut PgConnection, bundle: Uuid, old: &[Old], ids: &[Uuid], texts: &[String]) -> Result<()> {
    let (review, first) = (old[0].review_id, old[0].position);
    let fields: Object = old.iter().rev().flat_map(|segment| segment.fields.0.clone()).collect();
    sqlx::query!(
        "with moved as (
             update segments set archived = position < $3 + $4::int, position = position + case when position < $3 + $4 then 0 else cardinality($5::uuid[]) - $4 end
             where bundle_id = $1 and review_id = $2 and not archived and position >= $3
         ), counted as (update reviews set segment_count = segment_count + cardinality($5) - $4 where id = $2)
         insert into segments (id, bundle_id, review_id, position, text, section, heading, fields)
         select id, $1, $2, $3 + at - 1, text, 'other', false, $7::text::json from unnest($5, $6::text[]) with ordinality as new (id, text, at)",
        bundle,
        review,
        first,
        old.len() as i32,
        ids,
        texts,
        json!(fields).to_string()
    )
    .execute(&mut *tx)
    .await?;
    // A cut can free or swallow a heading, which changes the section of all that follows.
    let all = sqlx::query!(
        "select id, text from segments where bundle_id = $1 and review_id = $2 and not archived order by position",
        bundle,
        review
    );
    let (ids, texts): (Vec<Uuid>, Vec<String>) =
        all.fetch_all(&mut *tx).await?.into_iter().map(|row| (row.id, row.text)).unzip();
    let outline = sections::outline(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    let (headings, sections): (Vec<bool>, Vec<&str>) =
        outline.iter().map(|place| (place.heading, place.section)).unzip();
    sqlx::query!(
        "update segments s set heading = new.heading, section = new.section
         from unnest($2::uuid[], $3::bool[], $4::text[]) as new (id, heading, section) where s.bundle_id = $1 and s.id = new.id",
        bundle,
        &ids,
        &headings,
        sections as _
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Deficient outweighs fine, the first type stands, and every explanation and quotation is kept.
fn combined<'a>(parts: impl Iterator<Item = &'a Judgement> + Clone) -> Judgement {
    let deficient = parts.clone().any(Judgement::deficient).then_some(Verdict::Deficient);
    let verdict = deficient.or(parts.clone().find_map(|part| part.verdict));
    Judgement {
        verdict,
        error_type: parts.clone().find_map(|part| part.error_type.clone()),
        explanation: joined(parts.clone().map(|part| &part.explanation)),
        evidence: parts.flat_map(|part| part.evidence.clone()).collect(),
        unconfirmed: verdict.is_some(),
    }
}

fn joined<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    let mut texts: Vec<&str> = texts.map(String::as_str).filter(|text| !text.is_empty()).collect();
    texts.dedup();
    texts.join("\n\n")
}

async fn carry_labels(tx: &mut PgConnection, bundle: &Bundle, old: &[Uuid], new: &[Uuid]) -> Result<()> {
    let given = sqlx::query!(
        r#"select assignment_id, max(guidelines_version) as guidelines, jsonb_agg(l order by array_position($2, segment_id)) as "labels!: Json<Vec<Label>>"
           from labels l where assignment_id in (select id from assignments where bundle_id = $1) and segment_id = any ($2) group by 1"#,
        bundle.id,
        old
    );
    for row in given.fetch_all(&mut *tx).await? {
        let label = Label {
            judgement: combined(row.labels.iter().map(|label| &label.judgement)),
            unsure: row.labels.iter().any(|label| label.unsure),
            question: joined(row.labels.iter().map(|label| &label.question)),
            bulk: row.labels.iter().all(|label| label.bulk),
        };
        sqlx::query!(
            "with cleared as (
                 update labels set version = version + 1, verdict = null, error_type = null, explanation = '', evidence = '[]',
                                   unsure = false, question = '', unconfirmed = false, saved_at = now()
                 where assignment_id = $1 and segment_id = any ($2)
             ), reopened as (
                 -- The labels of someone who has left go on to the adjudicator instead.
                 update assignments a set state = 'labelling', submitted_at = null from memberships m join users u on u.id = m.user_id
                 where a.id = $1 and state = 'submitted' and not $6
                   and (m.project_id, m.user_id) = (a.project_id, a.user_id) and 'annotator' = any (m.roles) and u.active
             ), answered as (
                 insert into answers select $1, ($3::uuid[])[1], question, answer, user_id, answered_at from answers
                 where assignment_id = $1 and segment_id = any ($2)
             )
             insert into labels (assignment_id, segment_id, bundle_id, project_id, version, verdict, error_type, explanation,
                                 evidence, unsure, question, bulk, unconfirmed, guidelines_version)
             select a.id, segment, a.bundle_id, a.project_id, 1, verdict, error_type, explanation,
                    evidence, unsure, case when at = 1 then question else '' end, bulk, verdict is not null, $5
             from assignments a, unnest($3::uuid[]) with ordinality as new (segment, at), jsonb_populate_record(null::labels, $4) where a.id = $1",
            row.assignment_id,
            old,
            new,
            json!(label),
            row.guidelines,
            bundle.locked
        )
        .execute(&mut *tx)
        .await?;
    }
    Ok(())
}

/// A final bundle goes back to the queue. Releases keep its old gold.
async fn carry_rulings(
    tx: &mut PgConnection,
    access: &Access,
    bundle: &Bundle,
    rulings: &[Decision],
    new: &[Uuid],
) -> Result<()> {
    let judgement = combined(rulings.iter().map(|ruling| &ruling.judgement));
    let decision = Decision { judgement, took: None, note: joined(rulings.iter().map(|ruling| &ruling.note)) };
    sqlx::query!(
        "insert into decisions (bundle_id, segment_id, version, project_id, user_id, verdict, error_type, explanation, evidence, note, unconfirmed)
         select $1, segment, 1, $2, $3, verdict, error_type, explanation, evidence, note, true
         from unnest($4::uuid[]) segment, jsonb_populate_record(null::decisions, $5) where verdict is not null",
        bundle.id,
        access.project.id,
        access.person(Role::Admin)?,
        new,
        json!(decision)
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "update bundles set state = 'adjudication', snapshot_id = null, disputes = $2,
                            adjudicator_id = case when state <> 'final' then adjudicator_id end where id = $1",
        bundle.id,
        Settlement::load(tx, bundle.id).await?.disputes().len() as i32
    )
    .execute(tx)
    .await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::pieces;

    #[test]
    fn a_split_keeps_the_reviewers_own_characters() {
        assert_eq!(
            pieces("Één  way.\nTwo.Three", "Één way. \r\n \r\nTwo.\n\n\nThree\n").unwrap(),
            ["Één  way.", "Two.", "Three"]
        );
        assert!(pieces("One. Two.", "One.\n\nToo.").is_err());
        assert!(pieces("One. Two.", "One.\nTwo.").is_err());
    }
}
