//! A table of results.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::text::{grouped, sheets};

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = ResultTable)]
pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ResultColumn)]
pub struct Column {
    pub name: String,
    /// A heading that neighbouring columns share. It may be empty.
    pub group: String,
    pub format: Format,
}

/// How a column's numbers are shown. JSON and CSV have them unrounded, and shares as fractions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ResultFormat)]
pub enum Format {
    Text,
    Count,
    /// With this many decimals.
    Decimal(u8),
    /// Times 100, with two decimals.
    Percent,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = ResultRow)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// It is there for comparison, and is not ranked.
    pub baseline: bool,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = ResultCell)]
pub struct Cell {
    /// Without it and `text`, the figure is undefined.
    pub value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// 95%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// A remark in small print.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// A path on this site that shows what is behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl Column {
    pub fn new(name: impl Into<String>, format: Format) -> Self {
        Self { name: name.into(), group: String::new(), format }
    }

    pub fn under(self, group: impl Into<String>) -> Self {
        Self { group: group.into(), ..self }
    }

    pub fn is_text(&self) -> bool {
        self.format == Format::Text
    }

    pub fn number(&self, value: &f64) -> String {
        match self.format {
            Format::Count => grouped(*value as i64),
            Format::Percent => format!("{:.2}", 100.0 * value),
            Format::Decimal(places) => format!("{value:.*}", usize::from(places)),
            Format::Text => value.to_string(),
        }
    }

    pub fn shown(&self, cell: &Cell) -> String {
        cell.text.clone().or_else(|| cell.value.map(|value| self.number(&value))).unwrap_or("undefined".into())
    }

    fn full_name(&self) -> String {
        if self.group.is_empty() { self.name.clone() } else { format!("{}: {}", self.group, self.name) }
    }
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// Where a column does not apply.
    pub fn blank() -> Self {
        Self::text("")
    }

    pub fn number(value: impl Into<Option<f64>>) -> Self {
        Self { value: value.into().filter(|value| value.is_finite()), ..Self::default() }
    }

    pub fn count(count: impl TryInto<i64>) -> Self {
        Self::number(count.try_into().ok().map(|count| count as f64))
    }

    pub fn within(self, interval: Option<[f64; 2]>) -> Self {
        Self { interval, ..self }
    }

    pub fn noted(self, note: impl Into<Option<String>>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn linked(self, link: impl Into<Option<String>>) -> Self {
        Self { link: link.into(), ..self }
    }
}

impl From<Vec<Cell>> for Row {
    fn from(cells: Vec<Cell>) -> Self {
        Self { cells, baseline: false }
    }
}

impl Table {
    /// The shared headings with their widths, or nothing if no column has one.
    pub fn groups(&self) -> Vec<(&str, usize)> {
        let groups = self.columns.chunk_by(|a, b| a.group == b.group).map(|run| (run[0].group.as_str(), run.len()));
        groups.filter(|_| self.columns.iter().any(|column| !column.group.is_empty())).collect()
    }

    /// An interval takes two more columns, and the remarks of a row take one.
    pub fn csv(&self) -> Result<Vec<u8>> {
        let ranged = |at: usize| self.rows.iter().any(|row| row.cells[at].interval.is_some());
        let noted = self.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.note.is_some());
        let mut header = Vec::new();
        for (at, name) in self.columns.iter().map(Column::full_name).enumerate() {
            let suffixes = if ranged(at) { &["", " low", " high"][..] } else { &[""] };
            header.extend(suffixes.iter().map(|suffix| sheets::guarded(format!("{name}{suffix}"))));
        }
        header.extend(noted.then(|| "Notes".into()));
        let rows = self.rows.iter().map(|row| {
            let number = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
            let mut fields = Vec::new();
            for (at, cell) in row.cells.iter().enumerate() {
                fields.push(
                    cell.text.clone().filter(|_| cell.value.is_none()).map_or(number(cell.value), sheets::guarded),
                );
                fields.extend(
                    [0, 1].map(|side| number(cell.interval.map(|ends| ends[side]))).into_iter().filter(|_| ranged(at)),
                );
            }
            let notes: Vec<&str> = row.cells.iter().filter_map(|cell| cell.note.as_deref()).collect();
            fields.extend(noted.then(|| sheets::guarded(notes.join("; "))));
            fields
        });
        let mut csv = sheets::csv_writer(Vec::new())?;
        [header]
            .into_iter()
            .chain(rows)
            .try_for_each(|fields| csv.write_record(fields))
            .map_err(anyhow::Error::from)?;
        Ok(csv.into_inner().map_err(|error| error.into_error())?)
    }

    /// A `tabular` for the booktabs package.
    pub fn latex(&self) -> String {
        let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
        let sides: String = self.columns.iter().map(|column| if column.is_text() { 'l' } else { 'r' }).collect();
        let mut out = format!(
            "% {}\n% It needs \\usepackage{{booktabs}}.\n\\begin{{tabular}}{{{sides}}}\n\\toprule\n",
            escaped(&self.title)
        );
        let groups = self.groups();
        if !groups.is_empty() {
            out += &line(
                groups
                    .iter()
                    .map(|(name, width)| format!("\\multicolumn{{{width}}}{{c}}{{{}}}", escaped(name)))
                    .collect(),
            );
        }
        out += &line(self.columns.iter().map(|column| escaped(&column.name)).collect());
        out += "\\midrule\n";
        for row in &self.rows {
            let cells = self.columns.iter().zip(&row.cells).map(|(column, cell)| {
                let range =
                    cell.interval.map(|[low, high]| format!("[{}, {}]", column.number(&low), column.number(&high)));
                let small = range.into_iter().chain(cell.note.as_deref().map(|note| format!("({})", escaped(note))));
                escaped(&column.shown(cell))
                    + &small.map(|text| format!(" {{\\scriptsize {text}}}")).collect::<String>()
            });
            out += &line(cells.collect());
        }
        out + "\\bottomrule\n\\end{tabular}\n"
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        // At the start of a row they would be read as part of the line break before.
        '[' | '*' => format!("{{{c}}}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_undefined_is_no_number() {
        let table = Table {
            title: "T\n\\x".into(),
            columns: vec![Column::new("Name", Format::Text), Column::new("F1", Format::Percent).under("Mean")],
            rows: vec![
                vec![Cell::text("=a_b\\input"), Cell::number(-0.25).within(Some([-0.5, 0.0]))].into(),
                vec![Cell::text("[c]"), Cell::number(f64::NAN)].into(),
            ],
        };
        let csv = String::from_utf8(table.csv().unwrap()).unwrap();
        assert_eq!(
            csv,
            "\u{feff}\"Name\",\"Mean: F1\",\"Mean: F1 low\",\"Mean: F1 high\"\n\"'=a_b\\input\",-0.25,-0.5,0\n\"[c]\",\"\",\"\",\"\"\n"
        );
        let latex = table.latex();
        assert!(latex.starts_with("% T \\textbackslash{}x\n"), "{latex}");
        assert!(
            latex.contains(
                "=a\\_b\\textbackslash{}input & -25.00 {\\scriptsize [-50.00, 0.00]} \\\\\n{[}c] & undefined"
            ),
            "{latex}"
        );
    }
}
