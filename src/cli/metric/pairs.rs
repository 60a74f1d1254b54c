//! Reads pairs of texts batch by batch, and prints a line of scores for each.

use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::cli::output::{Output, fraction, printable};
use crate::encoders::{MOST_TEXT_BYTES, Measured, Overflow};
use crate::error::{Error, Result};
use crate::text::excerpt;
use crate::text::keys::folded;
use crate::text::records::{Input, Record, take, take_text};
use crate::text::tables::Rows;

/// A batch ends at either size. A text that recurs within one is encoded once.
const BATCH_PAIRS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;
/// What other tools call a column.
const SYNONYMS: [(&str, &str); 2] = [("candidate", "prediction"), ("reference", "target")];

pub struct Pairs {
    rows: Rows,
    columns: [&'static str; 2],
    overflow: Overflow,
    out: Output,
    /// Each pair with its `id`, if it has one.
    batch: Vec<([String; 2], Option<Value>)>,
}

impl Pairs {
    /// Reads the first batch, so that a wrong file is refused before a model is downloaded.
    pub fn open(file: &Path, columns: [&'static str; 2], overflow: Overflow, out: Output) -> Result<Self> {
        let mut pairs = Self { rows: open(file, columns)?, columns, overflow, out, batch: Vec::new() };
        pairs.read_batch()?;
        if pairs.batch.is_empty() {
            return Err(Error::invalid(format!("no row has a {} and a {}.", columns[0], columns[1])).at(file.display()));
        }
        Ok(pairs)
    }

    fn read_batch(&mut self) -> Result<()> {
        self.batch.clear();
        let mut bytes = 0;
        while self.batch.len() < BATCH_PAIRS && bytes < BATCH_BYTES {
            let Some(mut row) = self.rows.next().transpose()? else { break };
            let pair = texts(&mut row, self.columns).map_err(|error| error.at(self.rows.place(row.line)))?;
            bytes += pair[0].len() + pair[1].len();
            self.batch.push((pair, take(&mut row.object, "id")));
        }
        Ok(())
    }

    /// `about` is added to each line of JSON. The table ends with the means.
    pub fn print<const N: usize>(
        mut self,
        names: [&str; N],
        about: Value,
        measure: impl Fn(&[(&str, &str)], Overflow) -> Result<Vec<Measured<[f64; N]>>>,
    ) -> Result<()> {
        let fate = if self.overflow == Overflow::Chunk { "chunked" } else { "truncated" };
        let line = |label: &str, cells: [String; N], note: &str| {
            format!("{label:<7}{}  {note}", cells.map(|cell| format!("{cell:>15}")).concat()).trim_end().to_owned()
        };
        let cells = |value: Option<[f64; N]>| std::array::from_fn(|index| fraction(value.map(|value| value[index])));
        let mut stdout = BufWriter::new(std::io::stdout());
        let (mut count, mut undefined, mut over_long, mut sums) = (0, 0, 0, [0.0; N]);
        while !self.batch.is_empty() {
            let pairs: Vec<_> =
                self.batch.iter().map(|([first, second], _)| (first.as_str(), second.as_str())).collect();
            for (result, (_, id)) in measure(&pairs, self.overflow)?.into_iter().zip(&self.batch) {
                if count == 0 && !self.out.json {
                    writeln!(stdout, "{}", line("Pair", names.map(String::from), ""))?;
                }
                count += 1;
                undefined += usize::from(result.value.is_none());
                over_long += usize::from(result.over_long);
                sums.iter_mut().zip(result.value.into_iter().flatten()).for_each(|(sum, value)| *sum += value);
                if self.out.json {
                    let score = |index: usize| (names[index].to_owned(), json!(result.value.map(|value| value[index])));
                    let mut object: Map<_, _> = id.iter().map(|id| ("id".to_owned(), id.clone())).collect();
                    object.extend((0..N).map(score));
                    object.extend(about.as_object().cloned().into_iter().flatten());
                    object.extend(result.over_long.then(|| ("over_long".into(), fate.into())));
                    writeln!(stdout, "{}", Value::from(object))?;
                } else {
                    let note = if result.over_long { fate } else { "" };
                    writeln!(stdout, "{}", line(&count.to_string(), cells(result.value), note))?;
                }
            }
            stdout.flush()?;
            self.read_batch()?;
        }
        if !self.out.json {
            let means = (count > undefined).then(|| sums.map(|sum| sum / (count - undefined) as f64));
            let layer = about["layer"].as_u64().map(|layer| format!(", layer {layer}")).unwrap_or_default();
            let model = printable(about["model"].as_str().unwrap_or_default()) + &layer;
            writeln!(stdout, "{}", line("Mean", cells(means), &model))?;
            stdout.flush()?;
        }
        if undefined > 0 {
            eprintln!(
                "Undefined for {undefined} of {count} pairs: a text is blank, or mostly in a script that this metric cannot read."
            );
        }
        if over_long > 0 {
            eprintln!("Longer than the model's window, and so {fate}: {over_long} of {count} pairs.");
        }
        Ok(())
    }
}

/// `-` is standard input.
pub fn open(file: &Path, columns: [&str; 2]) -> Result<Rows> {
    let input = if file == Path::new("-") {
        Input { name: "standard input".into(), content: Box::new(std::io::stdin()), most_bytes: u64::MAX >> 1 }
    } else {
        Input::file(file)?
    };
    let rows = Rows::new(input, &|column| columns.into_iter().flat_map(names).any(|name| name == folded(column)))?;
    rows.warnings().iter().for_each(|warning| eprintln!("{}", printable(warning)));
    Ok(rows)
}

/// A column's own name comes first.
fn names(column: &str) -> impl Iterator<Item = &str> {
    [Some(column), SYNONYMS.iter().find(|(own, _)| *own == column).map(|(_, other)| *other)].into_iter().flatten()
}

/// An empty cell or a null is a blank text. A missing column is a mistake.
pub fn texts(row: &mut Record, columns: [&str; 2]) -> Result<[String; 2]> {
    let has = |name: &&str| row.object.contains_key(*name) || row.object.keys().any(|key| folded(key) == *name);
    let [first, second] = columns.map(|column| {
        names(column).find(has).ok_or_else(|| {
            let found = row.object.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("there is no \"{column}\". The columns are: {}.", excerpt(&found, 200)))
        })
    });
    let mut text = |name: &str| {
        let text = take_text(&mut row.object, name)?.unwrap_or_default();
        if text.len() > MOST_TEXT_BYTES {
            return Err(Error::TooLarge(format!("the {name} is longer than {} MiB.", MOST_TEXT_BYTES >> 20)));
        }
        Ok(text)
    };
    Ok([text(first?)?, text(second?)?])
}
