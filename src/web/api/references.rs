//! The reference checker. For anyone who is signed in. Nothing that is sent here is stored.

use super::prelude::*;
use crate::scholar::read::{self, Entry};
use crate::scholar::report::{Report, report};
use crate::scholar::{Checker, Index};
use crate::text::records::Input;

const MOST_BYTES: usize = 2 << 20;
const MOST_ENTRIES: usize = 1000;
/// Entries in one check: with the local index alone, and with an outside one, which takes seconds for each.
const MOST_AT_ONCE: (usize, usize) = (100, 5);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_bibliography)).routes(routes!(check_references))
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct BibliographyUpload {
    #[schema(value_type = Option<String>, format = Binary)]
    file: Option<Vec<u8>>,
    text: Option<String>,
}

/// Cut a bibliography into entries: BibTeX, JSON, a table or plain citations, of up to 2 MiB and 1,000 references.
#[utoipa::path(post, path = "/references/read", request_body(content = BibliographyUpload, content_type = "multipart/form-data"), responses((status = 200, body = Vec<Entry>)))]
async fn read_bibliography(_: User, mut upload: Upload) -> Reply<Vec<Entry>> {
    let text = upload.fields.remove("text").map(|text| ("Your text".to_owned(), text.into_bytes()));
    let parts: Vec<_> =
        text.into_iter().chain((!upload.files.is_empty()).then(|| upload.one_file()).transpose()?).collect();
    if parts.is_empty() {
        return Err(Error::invalid("Paste a bibliography or choose a file."));
    } else if parts.iter().map(|(_, content)| content.len()).sum::<usize>() > MOST_BYTES {
        return Err(Error::TooLarge(format!("The bibliography is over {} MiB.", MOST_BYTES >> 20)));
    }
    let mut entries = Vec::new();
    for (name, content) in parts {
        // A workbook is several times its size once unpacked.
        let input = Input { most_bytes: 4 * MOST_BYTES as u64, ..Input::upload(name, content) };
        let most = MOST_ENTRIES - entries.len();
        entries.extend(tokio::task::spawn_blocking(move || read::bibliography(input, most)).await??);
    }
    Ok(Json(entries))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReferencesToCheck {
    /// As `/references/read` gives them. Only `reference` is needed.
    entries: Vec<Entry>,
    /// By default the local one. An outside index is sent titles, first authors and DOIs.
    indexes: Option<Vec<Index>>,
}

/// Check up to 100 entries in the local index, or up to 5 if an outside index is chosen.
#[utoipa::path(post, path = "/references/check", request_body = ReferencesToCheck, responses((status = 200, body = Vec<Report>)))]
async fn check_references(app: State<App>, _: User, Json(wanted): Json<ReferencesToCheck>) -> Reply<Vec<Report>> {
    let indexes = wanted.indexes.unwrap_or(vec![Index::Local]);
    let most = if indexes.iter().all(|index| *index == Index::Local) { MOST_AT_ONCE.0 } else { MOST_AT_ONCE.1 };
    if wanted.entries.len() > most {
        return Err(Error::TooLarge(format!("With these indexes, send at most {most} entries at a time.")));
    }
    if wanted.entries.iter().any(|entry| entry.problem.is_none() && !entry.reference.names_a_work()) {
        return Err(Error::invalid("Each entry needs a \"reference\" with a title or a DOI."));
    }
    let (checker, mut reports) = (Checker::new(&app.db, &app.config, &indexes)?.impatient(), Vec::new());
    let gather = |report| {
        reports.push(report);
        Ok(())
    };
    report(&checker, &wanted.entries, gather).await?;
    Ok(Json(reports))
}
