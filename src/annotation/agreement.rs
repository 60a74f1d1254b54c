//! Agreement between annotators, from their submitted labels before adjudication, and how often each is upheld.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::accounts::{Access, Role, blindness};
use crate::db::paging::Listing;
use crate::error::Result;
use crate::metrics::agreement::{Agreement, LabelAgreement, Pair, Ratings};
use crate::metrics::share;

#[derive(Serialize, ToSchema)]
pub struct TeamAgreement {
    /// On fine or deficient.
    pub verdict: Measures,
    /// Given that one annotator found a sentence deficient, the chance that another did.
    pub positive: Option<f64>,
    /// On the type, where both found a sentence deficient.
    pub error_type: Measures,
    /// Given that one annotator chose a type, the chance that another did. The commonest first.
    pub per_type: Vec<LabelAgreement<String>>,
    /// "Fine", then the types in the order of `per_type`.
    pub confusion_labels: Vec<String>,
    /// How often two annotators gave one sentence these two labels. Symmetric.
    pub confusion: Vec<Vec<u64>>,
    /// A page of them, the lowest share first.
    pub upheld: Vec<Upheld>,
    /// How many there are on all pages.
    pub annotators: usize,
    /// Of `upheld` and of the pairs, whose pages turn together.
    pub page: u32,
    pub more: bool,
    pub withheld_papers: usize,
}

impl TeamAgreement {
    pub fn by_subject(&self) -> [(&'static str, &Measures); 2] {
        [("Verdict", &self.verdict), ("Type", &self.error_type)]
    }
}

#[derive(Serialize, ToSchema)]
pub struct Measures {
    pub items: u64,
    pub raw: Option<f64>,
    pub krippendorff_alpha: Option<f64>,
    /// A page of them, the lowest kappa first.
    pub pairs: Vec<Pair<String>>,
    pub pair_count: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Upheld {
    pub name: String,
    /// In final bundles.
    pub disputes: u64,
    /// Those in which the gold has their verdict and type.
    pub upheld: u64,
    pub share: Option<f64>,
}

/// A label is 0 for fine, and else a number for its error type.
#[derive(Default)]
pub(super) struct Tallies {
    verdicts: Ratings<i64, bool>,
    types: Ratings<i64, i64>,
    scratch: (ByPerson<bool>, ByPerson<i64>),
}

type ByPerson<T> = Vec<(i64, T)>;

impl Tallies {
    /// Adds `times` segments with these annotators and labels.
    pub fn add(&mut self, labels: &[(i64, i64)], times: u64) {
        let (verdicts, types) = &mut self.scratch;
        verdicts.splice(.., labels.iter().map(|&(person, label)| (person, label > 0)));
        types.splice(.., labels.iter().copied().filter(|(_, label)| *label > 0));
        self.verdicts.add(verdicts, times);
        self.types.add(types, times);
    }

    /// On the verdict, and on the type where both found a fault.
    pub fn agreement(&self) -> (Agreement<i64, bool>, Agreement<i64, i64>) {
        (self.verdicts.agreement(), self.types.agreement())
    }
}

/// A row of `bundle_ratings`, which a trigger keeps and the migration describes.
struct Rated {
    is_final: bool,
    people: Vec<i64>,
    patterns: Vec<i64>,
}

type Names = HashMap<i64, String>;

pub async fn measure(db: &PgPool, access: &Access, listing: Listing) -> Result<TeamAgreement> {
    access.require(Role::Admin)?;
    let (project, withheld) = (access.project.id, blindness::withheld(db, access).await?);
    let bundles = sqlx::query_as!(
        Rated,
        "select final as is_final, people, patterns from bundle_ratings where project_id = $1 and paper_id <> all ($2)",
        project,
        &withheld
    );
    let bundles = bundles.fetch_all(db).await?;
    let types = sqlx::query!("select position, name from error_types where project_id = $1", project);
    let types = types.fetch_all(db).await?.into_iter().map(|row| (row.position, row.name));
    let types: Names = types.chain([(0, "Fine".into())]).collect();
    let people =
        sqlx::query!("select id, name from users join memberships on user_id = id where project_id = $1", project);
    let people: Names = people.fetch_all(db).await?.into_iter().map(|row| (row.id, row.name)).collect();
    Ok(tokio::task::spawn_blocking(move || compute(&bundles, &types, &people, &listing, withheld.len())).await?)
}

fn compute(
    bundles: &[Rated],
    types: &Names,
    people: &Names,
    listing: &Listing,
    withheld_papers: usize,
) -> TeamAgreement {
    let (mut tallies, mut labels, mut disputes) =
        (Tallies::default(), Ratings::default(), HashMap::<i64, [u64; 2]>::new());
    let mut given = Vec::new();
    for bundle in bundles {
        let mut own = vec![[0; 2]; bundle.people.len()];
        for pattern in bundle.patterns.chunks(2 + bundle.people.len()) {
            let (times, decision) = (pattern[0] as u64, pattern[1]);
            given.splice(.., bundle.people.iter().copied().zip(pattern[2..].iter().copied()));
            tallies.add(&given, times);
            if given.iter().any(|(_, label)| *label != given[0].1) {
                for ([all, upheld], (_, label)) in own.iter_mut().zip(&given) {
                    (*all, *upheld) = (*all + times, *upheld + times * u64::from(*label == decision));
                }
            }
            // Who is who makes no difference to these totals, and one pair is quicker to count than thousands.
            (0..).zip(&mut given).for_each(|(place, rating)| rating.0 = place);
            labels.add(&given, times);
        }
        for (person, own) in bundle.people.iter().zip(own).filter(|_| bundle.is_final) {
            let sum = disputes.entry(*person).or_default();
            *sum = [sum[0] + own[0], sum[1] + own[1]];
        }
    }
    let ((verdict, error_type), labels) = (tallies.agreement(), labels.agreement());

    let mut per_type: Vec<_> = labels.labels.iter().filter(|found| found.label > 0).collect();
    per_type.sort_by_key(|found| std::cmp::Reverse(found.ratings));
    let order: Vec<i64> = [0].into_iter().chain(per_type.iter().map(|found| found.label)).collect();
    let cells: HashMap<(i64, i64), u64> = labels.confusion.iter().map(|&(a, b, count)| ((a, b), count)).collect();
    let mut upheld =
        Vec::from_iter(disputes.into_iter().map(|(id, [all, upheld])| (id, all, upheld, share(upheld, all))));
    upheld.sort_by(|a, b| lowest_first(a.3, b.3).then_with(|| (&people[&a.0], a.0).cmp(&(&people[&b.0], b.0))));
    let named = |(id, disputes, upheld, share)| Upheld { name: people[&id].clone(), disputes, upheld, share };
    let (annotators, pair_count) = (upheld.len(), verdict.pairs.len());
    let upheld = listing.page_of(upheld.into_iter().map(named));
    TeamAgreement {
        positive: verdict.labels.iter().find(|found| found.label).and_then(|found| found.positive),
        verdict: measures(verdict, people, listing),
        error_type: measures(error_type, people, listing),
        per_type: per_type
            .iter()
            .map(|found| LabelAgreement {
                label: types[&found.label].clone(),
                ratings: found.ratings,
                positive: found.positive,
            })
            .collect(),
        confusion_labels: order.iter().map(|label| types[label].clone()).collect(),
        confusion: order
            .iter()
            .map(|&a| order.iter().map(|&b| cells.get(&(a.min(b), a.max(b))).copied().unwrap_or(0)).collect())
            .collect(),
        annotators,
        upheld: upheld.items,
        page: upheld.page,
        more: upheld.more || listing.page_of(0..pair_count).more,
        withheld_papers,
    }
}

fn measures<L>(mut found: Agreement<i64, L>, people: &Names, listing: &Listing) -> Measures {
    found.pairs.sort_by(|a, b| lowest_first(a.kappa, b.kappa));
    let named = |Pair { first, second, items, raw, kappa }| Pair {
        first: people[&first].clone(),
        second: people[&second].clone(),
        items,
        raw,
        kappa,
    };
    Measures {
        items: found.items,
        raw: found.raw,
        krippendorff_alpha: found.krippendorff_alpha,
        pair_count: found.pairs.len(),
        pairs: listing.page_of(found.pairs.into_iter().map(named)).items,
    }
}

/// Orders scores from the lowest, with the undefined ones last.
fn lowest_first(a: Option<f64>, b: Option<f64>) -> std::cmp::Ordering {
    a.unwrap_or(f64::INFINITY).total_cmp(&b.unwrap_or(f64::INFINITY))
}
