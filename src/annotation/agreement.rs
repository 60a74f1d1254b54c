//! Agreement between annotators, from their submitted labels before adjudication, and how often each is upheld.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::accounts::{Access, Role, blindness};
use crate::corpus::taxonomy::{self, ErrorType};
use crate::error::Result;
use crate::metrics::agreement::{Agreement, LabelAgreement, Pair, agreement};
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
    pub upheld: Vec<Upheld>,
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
    pub pairs: Vec<Pair<String>>,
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

/// One submitted assignment, in the order of its bundle's segment ids.
/// A label is 0 for fine, and else its type's place in the project's list, from 1.
struct Submitted {
    bundle: uuid::Uuid,
    user_id: i64,
    name: String,
    labels: Vec<i32>,
    /// What the adjudicator decided, in a final bundle.
    decided: Option<Vec<Option<i32>>>,
}

pub async fn measure(db: &PgPool, access: &Access) -> Result<TeamAgreement> {
    access.require(Role::Admin)?;
    let withheld = blindness::withheld(db, access).await?;
    let types = taxonomy::list(db, access.project.id).await?;
    let submitted = sqlx::query_as!(
        Submitted,
        r#"select a.bundle_id as bundle, a.user_id, u.name, own.labels as "labels!", case when b.state = 'final' then own.decided end as "decided: _"
           from assignments a join users u on u.id = a.user_id join bundles b on b.id = a.bundle_id,
           lateral (
               select array_agg(coalesce(array_position($3, l.error_type), 0) order by l.segment_id) as labels,
                      array_agg(d.label order by l.segment_id) as decided
               from labels l left join (
                   select distinct on (segment_id) segment_id, coalesce(array_position($3, error_type), 0) as label
                   from decisions where bundle_id = a.bundle_id order by segment_id, version desc
               ) d using (segment_id)
               where l.assignment_id = a.id and l.verdict is not null
           ) own
           where a.project_id = $1 and a.state = 'submitted' and a.slot is not null and a.paper_id <> all ($2) order by a.bundle_id"#,
        access.project.id,
        &withheld,
        &types.iter().map(|found| found.key.clone()).collect::<Vec<_>>()
    );
    let submitted = submitted.fetch_all(db).await?;
    Ok(tokio::task::spawn_blocking(move || compute(&submitted, &types, withheld.len())).await?)
}

fn compute(submitted: &[Submitted], types: &[ErrorType], withheld_papers: usize) -> TeamAgreement {
    // A lone submission agrees with nobody, and counting its types would show its labels.
    let bundles: Vec<&[Submitted]> =
        submitted.chunk_by(|a, b| a.bundle == b.bundle).filter(|bundle| bundle.len() > 1).collect();
    let ratings = || {
        let assignments = bundles.iter().enumerate().flat_map(|(bundle, all)| all.iter().map(move |one| (bundle, one)));
        assignments.flat_map(|(bundle, one)| {
            one.labels.iter().enumerate().map(move |(at, label)| ((bundle, at), one.user_id, *label))
        })
    };
    let people: HashMap<i64, &str> = submitted.iter().map(|one| (one.user_id, one.name.as_str())).collect();
    let verdict = agreement(ratings().map(|(item, user, label)| (item, user, label > 0)));
    let labels = agreement(ratings());

    let mut per_type: Vec<_> = labels.labels.iter().filter(|found| found.label > 0).collect();
    per_type.sort_by_key(|found| std::cmp::Reverse(found.ratings));
    let order: Vec<i32> = [0].into_iter().chain(per_type.iter().map(|found| found.label)).collect();
    let cells: HashMap<(i32, i32), u64> = labels.confusion.iter().map(|&(a, b, count)| ((a, b), count)).collect();
    let name = |label: i32| if label == 0 { "Fine".to_owned() } else { types[label as usize - 1].name.clone() };
    TeamAgreement {
        positive: verdict.labels.iter().find(|found| found.label).and_then(|found| found.positive),
        verdict: measures(verdict, &people),
        error_type: measures(agreement(ratings().filter(|(.., label)| *label > 0)), &people),
        per_type: per_type
            .iter()
            .map(|found| LabelAgreement { label: name(found.label), ratings: found.ratings, positive: found.positive })
            .collect(),
        confusion_labels: order.iter().copied().map(name).collect(),
        confusion: order
            .iter()
            .map(|&a| order.iter().map(|&b| cells.get(&(a.min(b), a.max(b))).copied().unwrap_or(0)).collect())
            .collect(),
        upheld: upheld(&bundles),
        withheld_papers,
    }
}

fn measures<L>(found: Agreement<i64, L>, people: &HashMap<i64, &str>) -> Measures {
    let named = |Pair { first, second, items, raw, kappa }| Pair {
        first: people[&first].into(),
        second: people[&second].into(),
        items,
        raw,
        kappa,
    };
    Measures {
        items: found.items,
        raw: found.raw,
        krippendorff_alpha: found.krippendorff_alpha,
        pairs: found.pairs.into_iter().map(named).collect(),
    }
}

fn upheld(bundles: &[&[Submitted]]) -> Vec<Upheld> {
    let mut people = BTreeMap::<(&str, i64), (u64, u64)>::new();
    for bundle in bundles {
        for one in *bundle {
            let Some(decided) = &one.decided else { continue };
            let (disputes, upheld) = people.entry((&one.name, one.user_id)).or_default();
            for (at, label) in one
                .labels
                .iter()
                .enumerate()
                .filter(|(at, label)| bundle.iter().any(|other| other.labels.get(*at) != Some(label)))
            {
                *disputes += 1;
                *upheld += u64::from(decided[at] == Some(*label));
            }
        }
    }
    people
        .into_iter()
        .map(|((name, _), (disputes, upheld))| Upheld {
            name: name.into(),
            disputes,
            upheld,
            share: share(upheld, disputes),
        })
        .collect()
}
