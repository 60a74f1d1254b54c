//! Reading files. Each row holds an article, outputs on an article, both, or the disciplines of journals.

use serde_json::Value;

use super::fields::{self, DISCIPLINE, JOURNAL, LONGEST_NAME};
use crate::error::{Error, Result, limited, required};
use crate::literature::articles::Article;
use crate::literature::outputs::Written;
use crate::literature::{Task, replies};
use crate::llm::{Ending, json, refusal};
use crate::text::keys::folded;
use crate::text::records::{Input, Object};
use crate::text::tables::{self, Rows};
use crate::text::{counted, excerpt};

const MODEL: &[&str] = &["model", "modelname", "system"];
const MODELS: &[&str] = &["models"];
const TASK: &[&str] = &["task"];
const OUTPUT: &[&str] = &["output", "response", "reply"];
/// An abstract as plain text.
const TEXT: &[&str] = &["generatedtext", "generatedabstract"];
const LONGEST_OUTPUT: usize = 200_000;

#[derive(Default)]
pub struct Contents {
    pub(super) rows: Vec<Row>,
    /// Where it is said, the journal, and its discipline.
    pub(super) disciplines: Vec<[String; 3]>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Row {
    pub place: String,
    pub article: Article,
    pub outputs: Vec<Given>,
}

pub(super) struct Given {
    pub model: String,
    pub task: Task,
    pub written: Written,
    /// Whether the human abstract entails it, with the name of the model that said so.
    pub labels: Vec<(String, bool)>,
}

/// An output whose task may still be unknown.
struct Raw {
    model: String,
    task: Option<Task>,
    answer: Value,
    labels: Vec<(String, bool)>,
}

fn is_known(name: &str) -> bool {
    let name = folded(name);
    [fields::NAMES, &[MODEL, MODELS, TASK, OUTPUT, TEXT]].concat().iter().any(|names| names.contains(&name.as_str()))
}

impl Contents {
    /// It blocks. `disciplines` may hold nothing else.
    pub fn read(files: Vec<Input>, disciplines: Option<Input>) -> Result<Self> {
        let mut contents = Self::default();
        if let Some(file) = disciplines {
            let name = file.name.clone();
            contents.add(file)?;
            if !contents.rows.is_empty() {
                return Err(Error::invalid("expected only the columns \"journal\" and \"discipline\".").at(name));
            }
        }
        files.into_iter().try_for_each(|file| contents.add(file))?;
        Ok(contents)
    }

    fn add(&mut self, file: Input) -> Result<()> {
        let name = file.name.clone();
        let records = Rows::new(file, &is_known)?;
        self.warnings.extend_from_slice(records.warnings());
        let (place, is_json) = (records.places(), records.is_json());
        let (mut rows, mut nuls, mut count) = (Vec::new(), 0, 0);
        for record in records {
            let record = record?;
            let (place, mut row) = (place(record.line), record.object);
            (nuls, count) = (nuls + record.nuls, count + 1);
            // A mapping whose keys are free is a whole file. Otherwise any JSON would pass for one.
            if let Some(pairs) = disciplines(&row, is_json && count == 1).map_err(|error| error.at(&place))? {
                self.disciplines
                    .extend(pairs.into_iter().map(|[journal, discipline]| [place.clone(), journal, discipline]));
                continue;
            }
            let outputs = outputs(&mut row).map_err(|error| error.at(&place))?;
            rows.push((fields::article(row).map_err(|error| error.at(&place))?, outputs, place));
        }
        if count == 0 {
            return Err(Error::invalid("there is nothing in it.").at(name));
        }
        if nuls > 0 {
            self.warnings.push(format!("{name}: replaced {}.", counted(nuls, "NUL character")));
        }
        // An unreadable output does not show its task, but its neighbours may.
        let mut tasks = rows.iter().flat_map(|(_, outputs, _)| outputs).filter_map(|output| output.task);
        let usual = tasks.next().filter(|first| tasks.all(|task| task == *first));
        for (article, outputs, place) in rows {
            let outputs = outputs.into_iter().map(|output| output.given(usual)).collect::<Result<_>>();
            self.rows.push(Row { article, outputs: outputs.map_err(|error| error.at(&place))?, place });
        }
        Ok(())
    }
}

/// Pairs of journal and discipline, if that is all that the row holds.
fn disciplines(row: &Object, may_be_mapping: bool) -> Result<Option<Vec<[String; 2]>>> {
    let name = |text: &str| {
        required("name of a journal or discipline", text, LONGEST_NAME).map(|name| excerpt(name, LONGEST_NAME))
    };
    let is = |key: &str, names: &[&str]| names.contains(&folded(key).as_str());
    let known: Vec<&String> = row.keys().filter(|key| is_known(key)).collect();
    if known.len() == 2 && [JOURNAL, DISCIPLINE].iter().all(|names| known.iter().any(|key| is(key, names))) {
        let mut row = row.clone();
        let [journal, discipline] = [JOURNAL, DISCIPLINE].map(|names| fields::line(&mut row, names, LONGEST_NAME));
        return Ok(Some(journal?.zip(discipline?).map(<[_; 2]>::from).into_iter().collect()));
    }
    let is_list = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    if !may_be_mapping || !known.is_empty() || !(row.values().all(is_list) || row.values().all(Value::is_string)) {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for (key, value) in row {
        for text in fields::texts(value.clone(), key)? {
            pairs.push(if value.is_array() { [name(&text)?, name(key)?] } else { [name(key)?, name(&text)?] });
        }
    }
    Ok(Some(pairs).filter(|pairs| !pairs.is_empty()))
}

/// Removes the outputs from a row: one beside `model`, or several under `models`.
fn outputs(row: &mut Object) -> Result<Vec<Raw>> {
    let task = take_task(row)?;
    let has_output = row.keys().any(|key| [OUTPUT, TEXT].concat().contains(&folded(key).as_str()));
    let mut outputs = Vec::new();
    match fields::line(row, MODEL, LONGEST_NAME)? {
        Some(model) if has_output => outputs.push(Raw::take(row, model, task)?),
        Some(_) => return Err(Error::invalid("a row with a \"model\" needs an \"output\".")),
        None if fields::take(row, &[OUTPUT, TEXT].concat()).is_some() => {
            return Err(Error::invalid("a row with an output needs a \"model\"."));
        }
        None => {}
    }
    let models = match fields::take(row, MODELS) {
        None => Object::new(),
        Some(Value::Object(models)) => models,
        Some(_) => return Err(Error::invalid("\"models\" must be an object with an output under each model's name.")),
    };
    for (model, output) in models.into_iter().filter(|(_, output)| !output.is_null()) {
        let model = excerpt(required("model's name", &model, LONGEST_NAME)?, LONGEST_NAME);
        let mut part = match output {
            Value::Object(part) if part.keys().any(|key| [OUTPUT, TEXT].concat().contains(&folded(key).as_str())) => {
                part
            }
            bare => Object::from_iter([("output".into(), bare)]),
        };
        let task = take_task(&mut part)?.or(task);
        outputs.push(Raw::take(&mut part, model, task)?);
    }
    Ok(outputs)
}

fn take_task(row: &mut Object) -> Result<Option<Task>> {
    fields::line(row, TASK, LONGEST_NAME)?.map(|task| task.parse()).transpose()
}

impl Raw {
    fn take(part: &mut Object, model: String, task: Option<Task>) -> Result<Self> {
        let is_abstract = part.keys().any(|key| TEXT.contains(&folded(key).as_str()));
        let answer = fields::take(part, &[OUTPUT, TEXT].concat()).unwrap_or_default();
        let shown = match &answer {
            Value::String(text) if is_abstract => limited("output", text, LONGEST_OUTPUT).map(|_| None)?,
            Value::String(text) => {
                json::find(limited("output", text, LONGEST_OUTPUT)?).as_ref().and_then(replies::task_of)
            }
            answer => replies::task_of(answer),
        };
        let mut labels = Vec::new();
        for key in part.keys().cloned().collect::<Vec<_>>() {
            let lower = key.trim().to_lowercase().replace(' ', "_");
            let Some(judge) = lower.strip_suffix("_label").filter(|judge| !judge.is_empty()) else { continue };
            let judge = if judge == "true" { "TRUE" } else { limited("label's name", judge, LONGEST_NAME)? };
            labels.extend(
                fields::line(part, &[&key], 20)?
                    .map(|said| label(&said, &key))
                    .transpose()?
                    .map(|label| (judge.into(), label)),
            );
        }
        Ok(Self { model, task: task.or(shown).or(is_abstract.then_some(Task::Abstract)), answer, labels })
    }

    fn given(self, usual: Option<Task>) -> Result<Given> {
        let unknown =
            || Error::invalid("this output does not show its task. Add a \"task\": references, abstract or review.");
        let task = self.task.or(usual).ok_or_else(unknown)?;
        let written = match &self.answer {
            Value::String(text) if task.has_text() && replies::is_prose(text) => {
                Written::new(task, if refusal::declines(text) { "" } else { text }, Vec::new())
            }
            Value::String(text) => replies::read(task, text, Ending::Finished),
            answer => replies::from_json(task, answer),
        };
        limited("output", &written.text, LONGEST_OUTPUT)?;
        if task != Task::Abstract && !self.labels.is_empty() {
            return Err(Error::invalid("only an abstract can have an entailment label."));
        }
        Ok(Given { model: self.model, task, written, labels: self.labels })
    }
}

fn label(said: &str, key: &str) -> Result<bool> {
    match (tables::number(said), folded(said).as_str()) {
        (Some(1.0), _) | (_, "true" | "yes") => Ok(true),
        (Some(0.0), _) | (_, "false" | "no") => Ok(false),
        _ => Err(Error::invalid(format!("{key:?} must be 0 or 1."))),
    }
}
