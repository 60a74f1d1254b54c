//! A literature project with a finished sample of references, and one that is being judged.

use serde_json::{Value, json};

use crate::literature::{article, load_index, output, project_with, run, works};
use crate::model_runs::with;
use crate::site::{Person, Site, id};

/// Gives the ids of its article and of the judge's assignment. Only the checker's findings have "zzverdict".
pub async fn plant(site: &Site, judge: &Person, researcher: &Person) -> [String; 2] {
    let cited = |year: i32| works().map(|work| with(work, json!({"year": year})));
    let answer = |year| output("On tides", &format!("model-{year}"), json!({"references": cited(year)}));
    let project = project_with(site, &[article("On tides"), answer(2001), answer(2002)]).await;
    let marked = |work: Value| with(json!({"doi": format!("10.5555/zzverdict{}", work["year"])}), work);
    load_index(site, &works().map(marked)).await;
    run(&project, "scores", json!({})).await;
    project.join(judge, &["annotator", "adjudicator", "admin", "researcher"]).await;
    project.join(researcher, &["researcher"]).await;
    let draw = async || {
        let drawn = project.admin.post(&project.at("validation"), json!({"size": 2})).await.ok();
        format!("/bundles/{}", drawn["bundle"].as_str().unwrap())
    };
    let (finished, open) = (draw().await, draw().await);
    for name in ["judge-1", "judge-2", "judge-3"] {
        project.assign(&finished, &project.member(name, &["annotator"]).await).await.finish(&[]).await;
    }
    let work = project.assign(&open, judge).await;
    [id(&project.get("articles").await["items"][0]), super::world::last(&work.path)]
}
