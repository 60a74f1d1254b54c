//! Counts of the gold, as in Tables 1 and 8 of Du et al. (2024).

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;

use super::releases::{CURRENT, GoldReview, GoldSet, Release};
use crate::accounts::{Access, Role};
use crate::corpus::origins;
use crate::corpus::taxonomy::TypeNames;
use crate::error::Result;

#[derive(Serialize, ToSchema)]
pub struct Stats {
    /// Null for the bundles that are final now.
    pub release: Option<Release>,
    #[serde(flatten)]
    pub total: ByDecision,
    /// `human`, `generated` and each model.
    pub by_origin: BTreeMap<String, ByDecision>,
    /// Papers with reviews that are not final. Silence is no label, so those reviews are in no count.
    pub papers_not_final: i64,
    pub withheld_papers: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ByDecision {
    pub all: GoldCounts,
    pub accepted: GoldCounts,
    pub rejected: GoldCounts,
}

#[derive(Default, Serialize, ToSchema)]
pub struct GoldCounts {
    pub papers: u64,
    pub reviews: u64,
    pub reviews_with_deficient: u64,
    pub segments: u64,
    pub deficient: u64,
    /// Deficient segments by the display name of their type.
    pub error_types: BTreeMap<String, u64>,
    pub deficient_without_type: u64,
    pub explanation_words: u64,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatsChoice {
    /// A release's number. By default, the bundles that are final now.
    pub release: Option<String>,
}

/// Of a release, or by default of the bundles that are final now.
pub async fn compute(db: &PgPool, access: &Access, release: Option<&str>) -> Result<Stats> {
    access.require(Role::Researcher)?;
    let db = &mut *db.acquire().await?;
    let gold = GoldSet::open(db, access, release.or(Some(CURRENT))).await?;
    let (reviews, names) = (gold.reviews(&mut *db).await?, gold.type_names(&mut *db).await?);
    // Reviews are counted once, by origin and decision, and each group adds up its own.
    let mut cells = BTreeMap::<(&str, Option<&str>), Vec<&GoldReview>>::new();
    reviews
        .iter()
        .for_each(|review| cells.entry((&review.origin, review.outcome.as_deref())).or_default().push(review));
    let cells: Vec<_> = cells.into_iter().map(|(cell, reviews)| (cell, count(&reviews, &names))).collect();
    let of_origin = |origin: &str| {
        let group = |outcome: Option<&str>| {
            let wanted = |own: &str, decided: Option<&str>| {
                origins::covers(origin, own) && (outcome.is_none() || decided == outcome)
            };
            let has =
                |paper: &&[GoldReview]| paper.iter().any(|review| wanted(&review.origin, review.outcome.as_deref()));
            let papers = reviews.chunk_by(|a, b| a.paper_id == b.paper_id).filter(has).count() as u64;
            let own = cells.iter().filter(|(cell, _)| wanted(cell.0, cell.1));
            own.fold(GoldCounts { papers, ..GoldCounts::default() }, |sum, (_, counts)| sum.with_reviews_of(counts))
        };
        ByDecision { all: group(None), accepted: group(Some("accepted")), rejected: group(Some("rejected")) }
    };
    let mut groups = origins::groups(reviews.iter().map(|review| review.origin.as_str()));
    groups.retain(|origin| origin != origins::ALL);
    if reviews.iter().any(|review| review.origin != origins::HUMAN) {
        groups.push(origins::GENERATED.into());
    }
    let not_final = sqlx::query_scalar!(
        r#"select count(distinct paper_id) as "n!" from bundles where project_id = $1 and state <> 'final'"#,
        gold.project
    );
    Ok(Stats {
        total: of_origin(origins::ALL),
        by_origin: groups.into_iter().map(|origin| (origin.clone(), of_origin(&origin))).collect(),
        papers_not_final: not_final.fetch_one(&mut *db).await?,
        withheld_papers: gold.withheld_papers(db).await?,
        release: gold.release,
    })
}

impl GoldCounts {
    fn with_reviews_of(mut self, other: &Self) -> Self {
        self.reviews += other.reviews;
        self.reviews_with_deficient += other.reviews_with_deficient;
        self.segments += other.segments;
        self.deficient += other.deficient;
        self.deficient_without_type += other.deficient_without_type;
        self.explanation_words += other.explanation_words;
        other.error_types.iter().for_each(|(name, count)| *self.error_types.entry(name.clone()).or_default() += count);
        self
    }
}

/// All but the papers, which cannot be added up.
fn count(reviews: &[&GoldReview], names: &TypeNames) -> GoldCounts {
    let mut counts = GoldCounts::default();
    let mut types: HashMap<Option<&str>, u64> = HashMap::new();
    for review in reviews {
        counts.reviews += 1;
        counts.reviews_with_deficient += u64::from(!review.summary.deficient.is_empty());
        counts.segments += review.summary.segments;
        counts.deficient += review.summary.deficient.len() as u64;
        counts.explanation_words += review.summary.explanation_words;
        review.summary.deficient.iter().for_each(|(_, key)| *types.entry(key.as_deref()).or_default() += 1);
    }
    counts.deficient_without_type = types.remove(&None).unwrap_or(0);
    counts.error_types =
        types.into_iter().filter_map(|(key, count)| Some((names.of(key?).to_owned(), count))).collect();
    counts
}

/// The statistics as rows of text, for a page or a terminal. `None` is a share of nothing.
pub struct Row {
    pub name: String,
    pub cells: Vec<Option<String>>,
    /// The share behind each cell, where it is one.
    pub shares: Vec<Option<f64>>,
}

/// Table 1: the size of each column's gold.
pub fn size_rows(columns: &[&GoldCounts]) -> Vec<Row> {
    let count = |name: &str, value: fn(&GoldCounts) -> u64| {
        let cells = columns.iter().map(|column| Some(crate::text::grouped(value(column)))).collect();
        Row { name: name.into(), cells, shares: vec![None; columns.len()] }
    };
    vec![
        count("Papers", |c| c.papers),
        count("Reviews", |c| c.reviews),
        count("Reviews with a deficient segment", |c| c.reviews_with_deficient),
        share_row("Share of reviews", columns, |c| (c.reviews_with_deficient, c.reviews)),
        count("Segments", |c| c.segments),
        count("Deficient segments", |c| c.deficient),
        share_row("Share of segments", columns, |c| (c.deficient, c.segments)),
        count("Words of explanation", |c| c.explanation_words),
    ]
}

/// Table 8: each type's share of a column's deficient segments, the commonest of `total` first.
pub fn type_rows(total: &GoldCounts, columns: &[&GoldCounts]) -> Vec<Row> {
    let mut types: Vec<_> = total.error_types.iter().collect();
    types.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let typed = types
        .into_iter()
        .map(|(name, _)| share_row(name, columns, |c| (c.error_types.get(name).copied().unwrap_or(0), c.deficient)));
    let untyped = (total.deficient_without_type > 0)
        .then(|| share_row("No type given", columns, |c| (c.deficient_without_type, c.deficient)));
    typed.chain(untyped).collect()
}

fn share_row(name: &str, columns: &[&GoldCounts], parts: impl Fn(&GoldCounts) -> (u64, u64)) -> Row {
    let shares: Vec<_> =
        columns.iter().map(|column| parts(column)).map(|(part, whole)| crate::metrics::share(part, whole)).collect();
    Row {
        name: name.into(),
        cells: shares.iter().map(|share| share.map(|share| format!("{:.2}%", share * 100.0))).collect(),
        shares,
    }
}

impl ByDecision {
    pub fn columns(&self) -> [&GoldCounts; 3] {
        [&self.all, &self.accepted, &self.rejected]
    }
}
